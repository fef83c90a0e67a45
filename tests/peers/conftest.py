"""Other people's servers, built on first use with Go and Maven, and kept in `.venv-peers`."""

import shutil
import subprocess
from pathlib import Path

import pytest

_HERE = Path(__file__).parent
_BUILT = _HERE.parents[1] / ".venv-peers"


def _built(name, product, command):
    if not (path := _BUILT / name / product).exists():
        shutil.copytree(_HERE / name, _BUILT / name, dirs_exist_ok=True)
        subprocess.run(command.split(), cwd=_BUILT / name, check=True)
    return path


@pytest.fixture(scope="session")
def collector_program():
    return _built("collector", "collector", "go build -mod=mod -buildvcs=false -o collector .")


@pytest.fixture(scope="session")
def registry_jar():
    return _built("registry", "target/registry-1-runner.jar", "mvn --batch-mode -q package")
