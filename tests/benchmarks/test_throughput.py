import shlex
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from click.testing import CliRunner

from benchmarks import throughput
from benchmarks.result import Result
from benchmarks.workload import Tally
from tests.support.processes import FLEETPULSE
from tests.support.programs import require

OURS, THEIRS = "fleetpulse worker, JSON", "The other worker, JSON"


def rows(output):
    lines = [line.split("|")[1:-1] for line in output.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line] for line in lines[2:]]


@pytest.mark.slow
@pytest.mark.thorough
def test_two_installations_and_the_bare_loop_do_the_work_of_a_tiny_workload(tmp_path) -> None:
    require("kcat")
    other, starts = tmp_path / "fleetpulse", tmp_path / "starts"
    other.write_text(f'#!/bin/sh\necho "$@" >>"{starts}"\nexec {shlex.join(FLEETPULSE)} "$@"\n')
    other.chmod(0o755)
    sizes = ["--agents=5", "--actions=600", "--slow-actions=20"]
    contenders = ["--only=worker", "--only=bare", f"--other={other}"]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.throughput", *sizes, *contenders],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    cells = {label: rest for label, *rest in rows(run.stdout)}
    assert cells.keys() == {OURS, THEIRS, "kafka-python, consume and parse only"}
    assert all(each[:2] == ["5", "600"] for each in cells.values())
    assert all(cells[OURS][-2:]), "changelog bytes, and the gap between checkpoints"
    assert starts.read_text() == "worker\n"
    assert "worker / bare" in run.stdout


def test_rounds_alternate_and_ratios_are_taken_within_each(monkeypatch) -> None:
    cpu_seconds, done = iter([1, 2, 8, 2]), Tally(600)
    monkeypatch.setattr(throughput, "require_kcat", lambda: None)
    monkeypatch.setattr(throughput, "LocalKafka", MagicMock())
    monkeypatch.setattr(
        throughput, "_write", lambda _, names, *__: dict.fromkeys(names, MagicMock(agents=5))
    )
    monkeypatch.setattr(throughput, "_measure", lambda *_: Result(next(cpu_seconds), 1, done, done))
    options = ["--only=worker", f"--other={sys.executable}", "--rounds=2"]
    output = CliRunner().invoke(throughput.main, options, catch_exceptions=False).stdout
    assert [row[0] for row in rows(output)] == [OURS, THEIRS, THEIRS, OURS]
    assert "worker / other-worker: 3.00×, from 2.00 to 4.00" in output
