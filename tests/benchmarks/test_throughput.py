import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import FLEETPULSE
from tests.support.programs import require


def throughput(*options):
    """The output, and the cells of the table's rows."""
    require("kcat")
    sizes = ["--agents=5", "--actions=600", "--slow-actions=20"]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.throughput", *sizes, *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    rows = [line.split("|")[1:-1] for line in run.stdout.splitlines() if line.startswith("|")]
    return run.stdout, [[cell.strip() for cell in row] for row in rows[2:]]


@pytest.mark.slow
def test_the_worker_and_the_bare_loop_do_the_work_of_a_tiny_workload() -> None:
    output, (worker, bare) = throughput("--only=worker", "--only=bare")
    assert worker[:3] == ["fleetpulse worker, JSON", "5", "600"]
    assert bare[:3] == ["kafka-python, consume and parse only", "5", "600"]
    assert all(worker[-2:]), "changelog bytes, and the gap between checkpoints"
    assert "worker / bare" in output


@pytest.mark.slow
def test_another_installation_alternates_with_ours(tmp_path) -> None:
    other, starts = tmp_path / "fleetpulse", tmp_path / "starts"
    other.write_text(f'#!/bin/sh\necho "$@" >>"{starts}"\nexec {shlex.join(FLEETPULSE)} "$@"\n')
    other.chmod(0o755)
    output, rows = throughput("--only=worker", f"--other={other}", "--rounds=2")
    ours, theirs = "fleetpulse worker, JSON", "The other worker, JSON"
    assert [row[0] for row in rows] == [ours, theirs, theirs, ours]
    assert starts.read_text() == "worker\nworker\n"
    assert re.search(r"worker / other-worker: [\d.]+×, from [\d.]+ to", output)
