import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import require


@pytest.mark.slow
def test_the_worker_and_the_bare_loop_do_the_work_of_a_tiny_workload() -> None:
    require("kcat")
    options = ["--agents=5", "--actions=600", "--slow-actions=20", "--only=worker", "--only=bare"]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.throughput", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    rows = [line.split("|")[1:-1] for line in run.stdout.splitlines() if line.startswith("|")]
    worker, bare = ([cell.strip() for cell in row] for row in rows[2:])
    assert worker[:3] == ["fleetpulse worker, JSON", "5", "600"]
    assert bare[:3] == ["kafka-python, consume and parse only", "5", "600"]
    assert all(worker[-2:]), "changelog bytes, and the gap between checkpoints"
    assert "worker / bare" in run.stdout
