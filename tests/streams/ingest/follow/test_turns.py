"""A coding agent's turn, followed as it is written."""

import gzip
import os
import time

import pytest

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS
from fleetpulse.scorers.replay import replay
from tests.support.following import Rig, outcomes
from tests.support.reading import read
from tests.support.recorded import RECORDED
from tests.support.transcripts import answer, call, jsonl, prompt, result

SETTINGS = Settings()
STEP = [call("c1", tool="Bash", at=1), result("c1", "ok", at=2)]


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, SETTINGS)


def pages(actions):
    found = replay(actions, SETTINGS, at=max(each.time for each in actions) + HOUR_MS).transitions
    return [each.type for each in found if each.type in ("agent.dormant", "run.hung")]


def recorded(source, scenario):
    files = (path for path in (RECORDED / source / scenario).rglob("*") if path.is_file())
    return {
        path.name.removesuffix(".gz"): (gzip.decompress if path.suffix == ".gz" else bytes)(
            path.read_bytes()
        )
        for path in files
    }


def by(entrypoint, *lines):
    return jsonl(*(each | {"entrypoint": entrypoint} for each in lines))


@pytest.mark.parametrize("source", ["claude-code", "claude-code-stream", "codex"])
def test_a_real_headless_turn_that_stops_writing_is_reported(rig, source):
    assert pages(rig.in_pieces(recorded(source, "hang"), 1, 9000)) == ["agent.dormant"]


@pytest.mark.parametrize("source", ["claude-code", "claude-code-stream", "codex", "gemini-cli"])
@pytest.mark.parametrize("scenario", ["clean", "failing-tool", "sub-agent", "resumed"])
def test_a_real_turn_in_pieces_gives_what_score_reads(rig, source, scenario):
    files = recorded(source, scenario) or recorded(source, "blocked")
    followed = rig.in_pieces(files, 2, 3000)
    assert outcomes(followed) == outcomes(read(rig.logs)[0]) != []
    assert pages(followed) == []


@pytest.mark.parametrize(
    ("entrypoint", "lines", "expected"),
    [
        ("sdk-cli", [], ["agent.dormant"]),
        ("sdk-cli", STEP, ["agent.dormant"]),
        ("sdk-cli", STEP[:1], ["agent.dormant"]),
        ("sdk-cli", [call("q", tool="AskUserQuestion", at=1)], []),
        ("sdk-cli", [call("t", at=1)], []),
        ("sdk-cli", [call("t", at=1), result("t", "Done.", at=2)], ["agent.dormant"]),
        ("sdk-cli", [*STEP, answer("Done.", at=3)], []),
        ("sdk-ts", STEP[:1], []),
        ("cli", [], []),
        ("cli", STEP[:1], []),
        ("cli", STEP, []),
    ],
)
def test_only_a_turn_that_cannot_be_waiting_hangs(rig, entrypoint, lines, expected):
    actions = []
    for line in [prompt(), *lines]:
        rig.append("s", by(entrypoint, line))
        actions += rig.poll()
    assert pages(actions) == expected


def test_a_person_at_work_does_not_hide_a_headless_turn_of_the_same_agent(rig):
    rig.append("headless", by("sdk-cli", prompt(), *STEP))
    rig.append("person", by("cli", prompt(at=1500), answer("Done.", at=1501)))
    assert pages(rig.poll() + rig.poll(60_000)) == ["run.hung"]


def test_a_turn_that_was_killed_long_ago_pages_nobody(rig):
    rig.append("s", by("sdk-cli", prompt(), *STEP))
    os.utime(rig.logs / "s", (time.time() - 86_400,) * 2)
    assert pages(rig.poll()) == []


@pytest.mark.parametrize(("stop", "wait_ms"), [("end_turn", 3000), (None, 60_000)])
def test_an_answer_is_the_last_once_the_file_is_quiet(rig, stop, wait_ms):
    rig.append("s", by("cli", prompt(), answer("BLOCKED: SECRET", at=3, stop=stop)))
    polls = rig.poll(wait_ms - 2900), rig.poll(wait_ms + 100)
    found = [[each.outcome for each in poll if isinstance(each, Dispatch)] for poll in polls]
    assert found == [[], ["blocked"]]
    assert b"SECRET" not in rig.file.read_bytes()
