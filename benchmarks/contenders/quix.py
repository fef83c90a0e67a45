"""Quix Streams, in a virtual environment of its own: its packages conflict with our pins."""

import subprocess
import sys
import venv
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from zlib import crc32

from benchmarks.contenders.common import measure_app
from benchmarks.records import Records
from benchmarks.result import Result
from benchmarks.workload import Workload
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.tools.local.downloads import cached_folder

QUIX_VERSION = "3.28.1"


def measure(workload: Workload, settings: Settings, folder: Path) -> Result:
    command = [str(_python()), "-m", "benchmarks.contenders.quix_app"]
    warm_up = [Records.write(folder / "seeds", workload.seeds.items()), *workload.lead_in]
    return measure_app(command, warm_up, workload.medium, settings, folder, raises=True)


def _python() -> Path:
    ours = [f"{name}=={version(name)}" for name in ("msgspec", "avro", "xxhash")]
    packages = [f"quixstreams=={QUIX_VERSION}", *ours]

    def install(folder: Path) -> None:
        venv.create(folder, symlinks=True)
        target = f"--python={folder / 'bin' / 'python'}"
        tool = ["uv", "pip", "install", target] if find_spec("uv") else ["pip", target, "install"]
        run = subprocess.run(
            [sys.executable, "-m", *tool, *packages], capture_output=True, text=True
        )
        if run.returncode != 0:
            raise Failure(f"Could not install Quix Streams.\n{run.stderr[-2000:]}")

    # Another Python or another pin needs another environment.
    digest = crc32(" ".join([sys.base_prefix, sys.version, *packages]).encode())
    return cached_folder(f"benchmark-quix-{digest:08x}", install) / "bin" / "python"
