import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli import demo
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.errors import Failure
from tests.support.waiting import wait_for


@pytest.mark.slow
def test_the_story_arrives_from_kafka_and_ctrl_c_leaves_nothing(tmp_path: Path) -> None:
    screen, scratch = tmp_path / "screen", tmp_path / "tmp"
    scratch.mkdir()
    with screen.open("wb") as out:
        process = subprocess.Popen(
            [sys.executable, "-m", "fleetpulse.streams", "demo", "--kafka-port=0", "--port=0"],
            stdout=out,
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(scratch)},
            start_new_session=True,
        )
    try:
        wait_for(lambda: process.poll() is not None or "That was" in screen.read_text(), 200)
        assert process.poll() is None
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        assert process.wait(60) == 0
    finally:
        process.terminate()
        process.wait(60)

    lines = [line.split() for line in screen.read_text().splitlines() if " acme" in line]
    # A run across midnight also sees that day's end.
    assert sorted(words[2:4] for words in lines if not words[2].startswith("relevance.")) == [
        ["affinity.recalculated", "acme"],
        ["agent.dormant", "acme/crawler"],
        ["agent.failing", "acme/scribe"],
        ["lifecycle.transition", "acme"],
        ["run.looping", "acme/deployer"],
        ["w.declining", "acme/builder"],
        ["w.low", "acme/builder"],
    ]
    assert "ET-01" in screen.read_text()
    assert len(children) >= 2
    assert [child for child in children if child.is_running()] == []
    assert list(scratch.glob("fleetpulse-demo-*")) == []


class Start:
    """Stands in for `running_stack`: notes what it was asked for, and fails."""

    message = "No Kafka today."

    @contextmanager
    def __call__(self, settings: Settings, port: Any, folder: Path, **_: Any) -> Iterator[None]:
        self.settings, self.kafka_port, self.folder = settings, port, folder
        raise Failure(self.message.format(folder=folder))
        yield


@pytest.fixture
def start(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> Start:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(demo, "running_stack", start := Start())
    return start


def test_a_taken_port_is_given_up_unless_it_was_asked_for(
    start: Start, monkeypatch: pytest.MonkeyPatch
) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        taken = server.getsockname()[1]
        monkeypatch.setattr(demo, "DEFAULT_KAFKA_PORT", taken)
        run(["demo", f"--port={taken}"])
        assert (start.kafka_port, start.settings.port) == (None, taken)
        run(["demo", "--port=0", f"--kafka-port={taken}"])
        assert start.kafka_port == taken


@pytest.mark.parametrize(("flags", "grace"), [([], 2), (["--grace-seconds=60"], 60)])
def test_the_grace_is_short_unless_it_was_chosen(
    start: Start, flags: list[str], grace: int
) -> None:
    run(["demo", "--port=0", "--kafka-port=0", *flags])
    assert start.settings.grace_seconds == grace


@pytest.mark.parametrize(("message", "kept"), [("No Java.", False), ("See {folder}/log.", True)])
def test_the_folder_outlives_only_a_failure_that_points_into_it(
    start: Start, message: str, kept: bool
) -> None:
    start.message = message
    assert run(["demo", "--port=0", "--kafka-port=0"]) == 1
    assert start.folder.exists() == kept


def test_a_folder_that_was_given_is_kept(start: Start, tmp_path: Path) -> None:
    run(["demo", "--port=0", "--kafka-port=0", f"--data-dir={tmp_path}"])
    assert start.folder == tmp_path
    assert tmp_path.exists()
