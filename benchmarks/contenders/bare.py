"""The floor: kafka-python and `json`, with no scoring and no state."""

import sys
from pathlib import Path

from benchmarks.contenders.common import measure_app
from benchmarks.result import Result
from benchmarks.workload import Workload
from fleetpulse.schemas.settings import Settings


def measure(workload: Workload, settings: Settings, folder: Path) -> Result:
    command = [sys.executable, "-m", "benchmarks.contenders.bare_app"]
    return measure_app(command, workload.lead_in, workload.full, settings, folder)
