import json
import random
import tracemalloc
from pathlib import Path
from typing import Any

import pytest

from fleetpulse.schemas.actions import Dispatch, Status
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import parse_time
from fleetpulse.streams.ingest.transcripts.transcript import Transcript
from tests.support.reading import read, read_bytes
from tests.support.transcripts import (
    SAMPLES,
    Line,
    call,
    jsonl,
    line,
    notification,
    receipt,
    result,
    task_output,
)

START = parse_time("2026-03-01T10:00:00Z")
STUCK = "I cannot proceed without the key."
LAUNCH = [call("t1"), receipt("t1", "a1")]


def test_a_call_and_its_result_make_a_dispatch_and_an_idle(tmp_path: Path) -> None:
    actions, _ = read_bytes(
        tmp_path, jsonl(call("t1", model="opus"), result("t1", STUCK)), tenant="acme"
    )
    envelope: dict[str, Any] = {
        "time": START + 10_000,
        "tenant": "acme",
        "session": "s1",
        "agent": "scout",
    }
    assert actions == [
        Dispatch(
            id="t1",
            outcome="blocked",
            reason="cannot_proceed",
            task="Map the code",
            model="opus",
            duration_ms=1234,
            **envelope,
        ),
        Status(id="t1:idle", state="idle", **envelope),
    ]


def without_details(record: Line) -> Line:
    return {name: value for name, value in record.items() if name != "toolUseResult"}


def as_user(notice: Line) -> Line:
    return line("user", 25, message={"content": notice["content"]})


ENDINGS = {
    "error flag": ([call("t1"), result("t1", "No such agent", is_error=True)], "errored"),
    "only a trailer": ([call("t1"), result("t1", "")], "errored"),
    "newer tool name": ([call("t1", tool="Agent"), result("t1", "Done.")], "clean"),
    "another tool": ([call("t1", tool="TaskCreate"), result("t1", "Done.")], None),
    "no result": ([call("t1")], "pending"),
    "interrupted": (
        [call("t1"), result("t1", "[Request interrupted by user for tool use]", is_error=True)],
        "cancelled",
    ),
    "refused": (
        [call("t1"), result("t1", "The user doesn't want to proceed with this.", is_error=True)],
        "cancelled",
    ),
    "receipt alone": (LAUNCH, "pending"),
    "teammate": ([call("t1"), result("t1", "Ready.", status="teammate_spawned")], "pending"),
    "notified": ([*LAUNCH, notification("a1", STUCK)], "blocked"),
    "receipt in text only": (
        [call("t1"), without_details(receipt("t1", "a1")), notification("a1", STUCK)],
        "blocked",
    ),
    "notified before the receipt": ([call("t1"), notification("a1", STUCK), LAUNCH[1]], "blocked"),
    "notified twice": (
        [*LAUNCH, notification("a1", STUCK), as_user(notification("a1", "Done."))],
        "blocked",
    ),
    "notified in a user line": ([*LAUNCH, as_user(notification("a1", STUCK))], "blocked"),
    "failed": ([*LAUNCH, notification("a1", "Done.", status="failed")], "errored"),
    "killed": ([*LAUNCH, notification("a1", "", status="killed")], "cancelled"),
    "report quotes a tag": ([*LAUNCH, notification("a1", "Saw <status>failed</status>")], "clean"),
    "a shell command's notice": ([*LAUNCH, notification("b7", "", status="failed")], "pending"),
    "notice quoted by a tool": (
        [*LAUNCH, result("grep", notification("a1", STUCK)["content"])],
        "pending",
    ),
    "report fetched later": (
        [
            *LAUNCH,
            notification("a1", None),
            task_output("a1", f"[Tool: X]\n--- RESULT ---\n{STUCK}"),
        ],
        "blocked",
    ),
    "report never fetched": ([*LAUNCH, notification("a1", None)], "clean"),
    "log cut before the report": ([*LAUNCH, task_output("a1", "[Tool: Read] {}")], "clean"),
    "polled while running": ([*LAUNCH, task_output("a1", "", status="running")], "pending"),
}


@pytest.mark.parametrize(("lines", "expected"), ENDINGS.values(), ids=ENDINGS)
def test_how_a_dispatch_ends(tmp_path: Path, lines: list[Line], expected: str | None) -> None:
    actions, tally = read_bytes(tmp_path, jsonl(*lines))
    found = [action.outcome for action in actions if isinstance(action, Dispatch)]
    found += ["pending"] * tally.pending + ["cancelled"] * tally.cancelled
    assert found == ([expected] if expected else [])
    assert len(lines) == tally.read == len(found) + tally.ignored.total()


def test_the_agent_is_its_type_and_never_its_instance(tmp_path: Path) -> None:
    lines = [call("t1", None, name="al"), result("t1", "Ok", agentType="Plan")]
    lines += [call("t2", None, name="bo"), result("t2", "Ok")]
    actions, _ = read_bytes(tmp_path, jsonl(*lines))
    assert [a.agent for a in actions if isinstance(a, Dispatch)] == ["Plan", "general-purpose"]


def test_a_resumed_agent_does_not_inherit_its_last_report() -> None:
    transcript = Transcript(Settings(), "default")
    first = notification("a1", STUCK)
    lines = [*LAUNCH, first, as_user(first), call("t2", at=40), receipt("t2", "a1", at=41)]
    lines.append(notification("a1", "Done.", at=50))
    fed = [[d.outcome for d in transcript.feed(jsonl(each))] for each in lines]
    assert fed == [[], [], ["blocked"], [], [], [], ["clean"]]


def test_resuming_an_agent_ends_its_unreported_run() -> None:
    transcript = Transcript(Settings(), "default")
    lines = [*LAUNCH, notification("a1", None), call("t2", at=40), receipt("t2", "a1", at=41)]
    assert [d.id for each in lines for d in transcript.feed(jsonl(each))] == ["t1"]
    assert transcript.pending == {"t2"}


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_an_agent_may_report_back_in_another_file(tmp_path: Path, order: tuple[str, str]) -> None:
    (tmp_path / "a").write_bytes(jsonl(*LAUNCH))
    (tmp_path / "b").write_bytes(jsonl(notification("a1", STUCK)))
    actions, tally = read(*(tmp_path / name for name in order))
    assert [action.id for action in actions] == ["t1", "t1:idle"]
    assert tally.pending == 0


def test_a_broken_line_is_refused_but_a_half_written_last_one_is_not(tmp_path: Path) -> None:
    deep = b'{"a":' * 100_000 + b"\n"
    data = b"garbage\n" + jsonl(call("t1")) + deep + jsonl(result("t1", "Ok")) + b'{"type":"us'
    actions, tally = read_bytes(tmp_path, data)
    assert len(actions) == 2
    assert [problem.line for problem in tally.refusals] == [1, 3]
    assert tally.ignored["still being written"] == 1


def test_only_a_short_description_leaves_the_reader(tmp_path: Path) -> None:
    lines = [
        call("t1", prompt="SECRET", description="x\ud83d" * 99),
        result("t1", "BLOCKED: SECRET"),
    ]
    actions, tally = read_bytes(tmp_path, jsonl(*lines) + b'{"SECRET\n')
    assert isinstance(actions[0], Dispatch)
    assert actions[0].task == "x?" * 40
    assert "SECRET" not in repr((actions, tally))


def test_no_field_of_the_wrong_type_crashes_the_reader(tmp_path: Path) -> None:
    rng = random.Random(3)

    def spoil(value: Any) -> Any:
        if rng.random() < 0.04:
            return rng.choice([None, 7, -1.5, True, "", "x" * 300, [], [3], {}, {"type": []}])
        if isinstance(value, dict):
            return {name: spoil(each) for name, each in value.items()}
        return [spoil(each) for each in value] if isinstance(value, list) else value

    lines = [spoil(each) for _ in range(60) for script, _ in ENDINGS.values() for each in script]
    _, tally = read_bytes(tmp_path, jsonl(*lines), format_name="claude-code")
    assert tally.read == len(lines)
    assert tally.mapped > 100
    assert tally.refused


def test_memory_does_not_grow_with_the_text(tmp_path: Path) -> None:
    with (tmp_path / "long").open("wb") as file:
        for n in range(300):
            file.write(jsonl(call(f"t{n}", prompt="p" * 50_000), receipt(f"t{n}", f"a{n}")))
            file.write(jsonl(notification(f"shell{n}", "r" * 50_000)))
    tracemalloc.start()
    _, tally = read(tmp_path / "long")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tally.pending == 300
    assert peak < 5_000_000


def test_sample_transcripts_give_the_labelled_outcomes() -> None:
    for name, labels in json.loads((SAMPLES / "expected.json").read_text()).items():
        actions, tally = read(SAMPLES / name)
        found = {a.id: (a.agent, a.outcome) for a in actions if isinstance(a, Dispatch)}
        outcomes = [label["outcome"] for label in labels]
        assert found == {
            label["tool_use_id"]: (label["agent"], label["outcome"])
            for label in labels
            if label["outcome"] not in ("pending", "cancelled")
        }
        assert tally.pending == outcomes.count("pending")
        assert tally.cancelled == outcomes.count("cancelled")
        assert not tally.refused
