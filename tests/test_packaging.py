"""What a user installs is what is in the tree, and runs away from it."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.programs import require

ROOT = Path(__file__).parents[1]
PACKAGES = ("schemas", "scorers", "streams")
ACTION = {"kind": "dispatch", "agent": "coder", "outcome": "clean", "time": "2026-01-05T09:00:00Z"}


def run(*command: str | Path, cwd: Path, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A copy of the tree, free of the stale egg-info that could hide a missing file."""
    copy = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(
            ROOT / package, copy / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Built from the source distribution, so it vouches for that too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def git_url(source: Path, tmp_path_factory: pytest.TempPathFactory) -> str:
    repository = tmp_path_factory.mktemp("repository")
    shutil.copytree(
        source, repository, dirs_exist_ok=True, ignore=lambda *_: ["fleetpulse.egg-info"]
    )
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
    git = (require("git"), "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--message=Import"]):
        run(*git, *arguments, cwd=repository, env=env)
    return f"git+{repository.as_uri()}"


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_packages(wheel: Path, source: Path) -> None:
    in_tree = {
        f"fleetpulse/{path.relative_to(source).as_posix()}"
        for package in PACKAGES
        for path in (source / package).rglob("*")
        if path.is_file() and not path.name.startswith(".")
    }
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert in_wheel == in_tree, "Check `packages` and `package-data` in pyproject.toml."


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_the_installed_command_runs_from_another_folder(
    origin: str, request: pytest.FixtureRequest, tmp_path: Path
) -> None:
    target = tmp_path / "installed"
    install = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation")
    run(*install, "--no-index", "--target", target, request.getfixturevalue(origin), cwd=tmp_path)
    (tmp_path / "actions.jsonl").write_text(json.dumps(ACTION))

    # The dependencies are borrowed. -S skips the .pth file that leads back to the checkout.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(target), sysconfig.get_path("purelib")])}
    command = (sys.executable, "-S", target / "bin" / "fleetpulse")
    assert "coder" in run(*command, "score", "actions.jsonl", cwd=tmp_path, env=env)
    assert "demo" in run(*command, "--help", cwd=tmp_path, env=env)  # Imports every command.


def requirements() -> list[Requirement]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    return [Requirement(line) for group in groups for line in group]


def test_the_lock_has_an_exact_version_inside_each_range() -> None:
    lock = (ROOT / "requirements.lock").read_text()
    locked = dict(re.findall(r"^([\w-]+)==(\S+)", lock, re.MULTILINE))
    unlocked = [
        str(each)
        for each in requirements()
        if each.name not in locked or locked[each.name] not in each.specifier
    ]
    assert not unlocked, "Run scripts/lock."
    assert "://" not in lock


def test_only_faust_and_aiokafka_are_pinned_and_the_rest_have_a_lower_bound() -> None:
    operators = {each.name: {part.operator for part in each.specifier} for each in requirements()}
    unranged = {name: found for name, found in operators.items() if found - {"<"} != {">="}}
    del unranged["grafana-foundation-sdk"]  # For tests only; its version names a Grafana.
    assert unranged == {"faust-streaming": {"=="}, "aiokafka": {"=="}}
