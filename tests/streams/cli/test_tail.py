import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pytest

from fleetpulse.schemas.encoding import encode_dead_letter, encode_transition
from fleetpulse.schemas.events import DeadLetter, Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.processes import FLEETPULSE
from tests.support.records import produce


@pytest.fixture
def filled(settings: Settings) -> Settings:
    ensure_topics(settings)
    topics = Topics(settings.prefix)
    transitions = [
        Transition(id=type, time=0, type=type, tenant="acme", agent="coder", summary="W moved")
        for type in ("w.low", "w.recovered")
    ]
    letter = DeadLetter(
        time=0, topic="t", partition=0, offset=7, code="bad", reason="no", key=None, value=b"{"
    )
    produce(settings.broker, topics.transitions, map(encode_transition, transitions))
    produce(settings.broker, topics.dead_letters, [encode_dead_letter(letter)])
    return settings


@contextmanager
def tail(settings: Settings, *flags: str) -> Iterator[tuple[subprocess.Popen[str], IO[str]]]:
    """The block must make it end, which it must do quietly."""
    where = ["--broker", settings.broker, "--prefix", settings.prefix]
    command = [*FLEETPULSE, "tail", "--from-start", *where, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as it:
        assert it.stdout and it.stderr
        try:
            yield it, it.stdout
            assert (it.wait(60), it.stderr.read()) == (0, "")
        finally:
            it.kill()


def test_lines_arrive_at_once_and_ctrl_c_ends_it(filled: Settings) -> None:
    with tail(filled) as (process, lines):
        assert lines.readline().split()[2:] == ["w.low", "acme/coder", "W", "moved"]
        process.send_signal(signal.SIGINT)


def test_json_of_one_type_and_a_closed_pipe_ends_it(filled: Settings) -> None:
    with tail(filled, "--json", "--type", "w.recovered") as (_, lines):
        assert json.loads(lines.readline())["type"] == "w.recovered"
        lines.close()


def test_dead_letters(filled: Settings) -> None:
    with tail(filled, "--dead-letters") as (_, lines):
        assert lines.readline().split()[2:] == ["t[0]@7", "bad", "no", "{"]
        lines.close()


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ([], 1, "No Kafka broker answers"),
        (["--type", "w.lwo"], 2, "w.lwo"),
        (["--type", "w.low", "--dead-letters"], 2, "cannot go with"),
    ],
)
def test_a_mistake_gets_one_line(
    capsys: pytest.CaptureFixture[str], flags: list[str], status: int, words: str
) -> None:
    assert run(["tail", "--broker", f"127.0.0.1:{free_port()}", *flags]) == status
    [line] = capsys.readouterr().err.splitlines()
    assert words in line
