import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import require


@pytest.mark.slow
def test_every_contender_does_the_work_of_a_tiny_workload() -> None:
    require("kcat")
    options = ["--agents=5", "--actions=600", "--slow-actions=200", "--encoding=avro"]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks.throughput", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    rows = [line.split("|")[1:3] for line in run.stdout.splitlines() if "×" in line]
    assert {name.strip(): int(actions) for name, actions in rows} == {
        "fleetpulse worker": 600,
        "Faust, a table write per event": 200,
    }
