import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fleetpulse.streams.errors import Failure
from fleetpulse.streams.tools.local.downloads import (
    cached_folder,
    find_java,
    installed_java,
    kafka_class_path,
)
from fleetpulse.streams.tools.local.ports import free_port


@pytest.fixture(autouse=True)
def _empty_machine(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(
        "fleetpulse.streams.tools.local.downloads.user_cache_path", tmp_path.joinpath
    )
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "on-path" / "bin"))


def fake_java(home: Path, version: str) -> Path:
    java = home / "bin" / "java"
    java.parent.mkdir(parents=True)
    java.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\" 2025-04-15' >&2\n")
    java.chmod(0o755)
    return java


@pytest.mark.parametrize(
    ("in_home", "on_path", "chosen"),
    [("17.0.15", "21", "home"), ("1.8.0_292", "25-ea", "on-path"), ("11.0.2", "16", None)],
)
def test_the_first_java_that_is_new_enough_is_chosen(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, in_home: str, on_path: str, chosen: str | None
) -> None:
    fake_java(tmp_path / "home", in_home)
    fake_java(tmp_path / "on-path", on_path)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    assert installed_java() == (chosen and tmp_path / chosen / "bin" / "java")


@pytest.mark.slow
def test_no_java_and_no_way_to_fetch_one(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    with pytest.raises(Failure, match="needs Java 17 or later"):
        find_java()


@pytest.mark.slow
def test_kafka_cannot_be_downloaded(monkeypatch: pytest.MonkeyPatch) -> None:
    nowhere = {"central": f"http://127.0.0.1:{free_port()}"}
    monkeypatch.setattr("jgo.maven._core.DEFAULT_REMOTE_REPOS", nowhere)
    with pytest.raises(Failure, match="Could not download Kafka"):
        kafka_class_path()


def test_racers_download_once_and_all_see_the_whole() -> None:
    downloads = []

    def fill(folder: Path) -> None:
        downloads.append(folder)
        time.sleep(0.1)
        (folder / "file").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda _: (cached_folder("thing", fill) / "file").read_text(), range(4))
        assert list(seen) == ["whole"] * 4
    assert len(downloads) == 1


def test_an_interrupted_download_is_not_trusted() -> None:
    def interrupted(folder: Path) -> None:
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_folder("thing", interrupted)
    folder = cached_folder("thing", lambda folder: (folder / "whole").touch())
    assert [file.name for file in folder.iterdir()] == ["whole"]
