import gzip
import json
import time
from dataclasses import replace
from pathlib import Path

import pytest

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.replay import in_order
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.follow import follower as following
from fleetpulse.streams.ingest.follow import store
from fleetpulse.streams.ingest.follow.follower import REPORT_WAIT_MS
from fleetpulse.streams.ingest.follow.store import State
from tests.support.following import Rig, outcomes
from tests.support.reading import read
from tests.support.transcripts import (
    SAMPLES,
    call,
    jsonl,
    notification,
    receipt,
    result,
    task_output,
)

FIXTURE = Path(__file__).parents[3] / "fixtures" / "follow-v1.msgpack"
BEFORE = jsonl(
    *(call("t1"), result("t1", "Done."), call("t2"), call("t3"), receipt("t3", "a3")),
    *(call("t4"), receipt("t4", "a4"), notification("a4", None)),
)
AFTER = jsonl(
    result("t2", "API Error: 500 {}", at=15),
    task_output("a4", "--- RESULT ---\nBLOCKED: no token"),
    notification("a3", "I ran out of time.", at=3000),
)
OUTCOMES = {"t1": "clean", "t2": "errored", "t3": "partial", "t4": "blocked"}


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, Settings(sub_agents_only=True))


def beats(*seconds):
    return jsonl(*({"time": 1770000000 + s, "agent": "a", "kind": "heartbeat"} for s in seconds))


def seconds(actions):
    return [action.time // 1000 - 1770000000 for action in actions]


@pytest.mark.parametrize("seed", range(5))
def test_any_cut_and_restart_gives_each_action_once(rig, seed):
    files = {"s.jsonl": BEFORE + AFTER, "new/resumed.jsonl": BEFORE + AFTER, "b": beats(1, 1, 2)}
    actions = rig.in_pieces(files, seed, 300)
    dispatches = [(a.id, a.outcome) for a in actions if isinstance(a, Dispatch)]
    assert sorted(dispatches) == sorted(OUTCOMES.items())
    assert seconds(a for a in actions if a.kind == "heartbeat") == [1, 1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_sample_transcripts_in_pieces_give_what_score_reads(rig, seed):
    files = {str(p.relative_to(SAMPLES)): p.read_bytes() for p in SAMPLES.rglob("*.jsonl")}
    rig.settings = Settings()
    followed = rig.in_pieces(files, seed, 1500)
    whole = in_order(read(rig.logs)[0])[0]
    assert outcomes(followed) == outcomes(whole) != []


@pytest.mark.parametrize(
    ("rewritten", "new"), [((3,), [3]), ((3, 4), [3, 4]), ((3, 4, 5), [3, 4, 5]), ((1, 3), [3])]
)
def test_a_rewritten_file_gives_what_is_new(rig, rewritten, new):
    rig.append("log", beats(1, 2))
    rig.poll()
    time.sleep(0.02)  # File times move in ticks.
    (rig.logs / "log").write_bytes(beats(*rewritten))
    assert seconds(rig.poll()) == new


def test_a_rotated_file_is_not_read_again_and_a_deleted_one_is_no_trouble(rig):
    rig.append("log", beats(1))
    rig.poll()
    rig.append("log", beats(2))
    (rig.logs / "log").rename(rig.logs / "log.1")
    rig.append("log", beats(3))
    assert (seconds(rig.poll()), rig.tally.read) == ([2, 3], 2)
    (rig.logs / "log.1").unlink()
    rig.append("log", beats(4))
    assert seconds(rig.poll()) == [4]


def test_a_report_is_awaited_until_its_file_is_quiet(rig):
    rig.append("s", BEFORE)
    assert [a.id for a in rig.poll()] == ["t1"]
    assert [(a.id, a.reason) for a in rig.poll(2 * REPORT_WAIT_MS)] == [("t4", "no_report")]


def test_bad_lines_are_refused_once_by_number(rig, monkeypatch):
    monkeypatch.setattr("fleetpulse.streams.ingest.follow.position.MAX_RECORD_BYTES", 100)
    rig.append("log", beats(1).rstrip())
    assert seconds(rig.poll()) == [1]
    rig.append("log", b"\r\n{oops\n" + b"x" * 500 + b"\n" + beats(2))
    assert seconds(rig.poll()) == [2]
    assert [problem.line for problem in rig.tally.refusals] == [2, 3]
    assert not rig.poll() and not rig.tally.refused


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(beats(1)),
        beats(1).decode().encode("utf-16"),
        b"[\n" + beats(1) + b"]",
        json.dumps(json.loads(beats(1)), indent=1).encode(),
    ],
    ids=["gzip", "utf-16", "array", "pretty"],
)
def test_what_cannot_be_followed_is_named(rig, data):
    rig.append("log", data)
    assert not rig.poll()
    assert "only plain JSON Lines" in rig.tally.warnings[0].reason


def test_windows_1252_is_read_with_one_warning(rig):
    rig.append("log", beats(1, 2).replace(b'"a"', '"zoë"'.encode("cp1252")))
    assert [action.agent for action in rig.poll()] == ["zoë", "zoë"]
    assert ["Windows-1252" in each.reason for each in rig.tally.warnings] == [True]


def test_a_backlog_comes_in_batches(rig, monkeypatch):
    monkeypatch.setattr(following, "MAX_BATCH", 2)
    rig.append("log", beats(1, 2, 3))
    assert [seconds(rig.poll()) for _ in range(3)] == [[1, 2], [3], []]


def test_the_state_stops_growing(rig, monkeypatch):
    monkeypatch.setattr(following, "MAX_REMEMBERED", 5)
    monkeypatch.setattr(following, "MAX_SENT_IDS", 5)
    sizes = []
    for n in range(10, 50):
        lost = [call(f"open{n}"), receipt(f"open{n}", f"a{n}"), notification(f"shell{n}", "Ok")]
        rig.append(f"s{n}", jsonl(call(f"t{n}"), result(f"t{n}", "Ok"), *lost))
        assert len(rig.poll()) == 1
        (rig.logs / f"s{n}").unlink()
        sizes.append(rig.file.stat().st_size)
    assert sizes[-1] <= sizes[10] + 50


def test_an_idle_poll_opens_nothing(rig, monkeypatch):
    rig.append("log", beats(1))
    rig.append("notes.txt", b"hello\n")
    rig.poll()
    monkeypatch.setattr(following, "open", lambda *_: pytest.fail("opened"), raising=False)
    assert not rig.poll()


def test_the_first_stored_format_still_opens(rig):
    rig.file.write_bytes(FIXTURE.read_bytes())  # Saved after BEFORE had been read.
    state = store.load(rig.file)
    [position] = state.positions.values()
    state.positions = {bytes(rig.logs / "s"): position}
    store.save(rig.file, state)
    rig.append("s", BEFORE + AFTER)
    assert {"t1": "clean"} | {a.id: a.outcome for a in rig.poll()} == OUTCOMES
    assert rig.tally.read == 3


def test_a_newer_or_damaged_state_is_left_alone(rig):
    store.save(rig.file, State(version=2))
    with pytest.raises(Failure, match="newer"):
        store.load(rig.file)
    rig.file.write_bytes(FIXTURE.read_bytes()[:50])
    with pytest.raises(Failure, match="damaged"):
        store.load(rig.file)


def test_state_is_found_by_destination_and_any_shared_path(tmp_path):
    settings = Settings(data_dir=str(tmp_path))

    def file_of(settings, *paths):
        with store.claim(settings, "default", list(paths)) as file:
            return file

    with store.claim(settings, "default", [b"/a"]) as first:
        store.save(first, State(paths={b"/a"}))
        with pytest.raises(Failure, match="Another"):
            file_of(settings, b"/a")
    assert file_of(settings, b"/a", b"/b") == first
    assert file_of(settings, b"/b") != first
    assert file_of(replace(settings, prefix="other"), b"/a") != first
    assert file_of(replace(settings, broker="127.0.0.1:1"), b"/a") != first
