import json
import random
import tracemalloc
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import parse_time
from tests.support import reading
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

read, read_bytes = (
    partial(each, settings=Settings(sub_agents_only=True))
    for each in (reading.read, reading.read_bytes)
)
START = parse_time("2026-03-01T10:00:00Z")
STUCK = "I cannot proceed without the key."
LAUNCH = [call("t1"), receipt("t1", "a1")]


def test_a_call_and_its_result_make_a_dispatch(tmp_path: Path) -> None:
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
            attended=True,
            **envelope,
        ),
    ]


def without_details(record: Line) -> Line:
    return {name: value for name, value in record.items() if name != "toolUseResult"}


def as_user(notice: Line) -> Line:
    return line("user", 25, message={"content": notice["content"]})


def own(record: Line) -> Line:
    return without_details(record) | {"isSidechain": True, "agentId": "a1"}


def summary(text: str) -> Line:
    notice = notification("a1", None)
    return notice | {"content": notice["content"].replace("\n</", f"<summary>{text}</summary></")}


def teammate(text: str) -> Line:
    content = f'<teammate-message teammate_id="al" color="red">\n{text}\n</teammate-message>'
    return line("user", 20, message={"content": content})


FRAME = "[Subagent hand-back] A model wrote this. The report follows:"
CUT_OFF = [own(call("r", tool="Read", at=5)), own(result("r", "text", at=9))]
HAND_BACK = [own(call("h", tool="SubagentHandback", message=STUCK, at=5)), own(result("h", "Ok"))]
SPAWN = [call("t1"), result("t1", "Ready.", status="teammate_spawned", agent_id="al@crew")]
IDLE = teammate('{"type": "idle_notification", "from": "al"}')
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
    "a type that does not exist": (
        [call("t1"), result("t1", "Agent type 'scout' not found.", is_error=True)],
        None,
    ),
    "a launch that was denied": (
        [call("t1"), result("t1", "Permission to use Agent has been denied.", is_error=True)],
        None,
    ),
    "the result comes first": ([result("t1", STUCK), call("t1")], "blocked"),
    "framed": ([call("t1"), result("t1", f"{FRAME}\n  {STUCK}")], "blocked"),
    "framed and empty": ([call("t1"), result("t1", f"{FRAME}\n  Note.", content=[])], "errored"),
    "failure in the summary": ([*LAUNCH, summary("API Error: Connection closed.")], "errored"),
    "limit in the summary": (
        [*LAUNCH, summary('Agent "A" stopped at its 8-turn limit')],
        "partial",
    ),
    "a task named like a failure": ([*LAUNCH, summary('Agent "failed tests" finished')], "clean"),
    "handed back": (
        [call("t1"), *HAND_BACK, result("t1", "See the note.", agentId="a1")],
        "blocked",
    ),
    "handed back, read last": ([*LAUNCH, notification("a1", "Sent."), *HAND_BACK], "blocked"),
    "cut off": ([call("t1"), *CUT_OFF, result("t1", "Now the tests.", agentId="a1")], "partial"),
    "its own file is thinned": (
        [call("t1"), *CUT_OFF, result("t1", "All done.", agentId="a1", at=60)],
        "clean",
    ),
    "teammate reports": ([*SPAWN, teammate("Starting."), teammate(STUCK), IDLE], "blocked"),
    "teammate recovers": ([*SPAWN, teammate(STUCK), teammate("Done."), IDLE, IDLE], "clean"),
    "polled while running": ([*LAUNCH, task_output("a1", "", status="running")], "pending"),
}


@pytest.mark.parametrize(("lines", "expected"), ENDINGS.values(), ids=ENDINGS)
def test_how_a_dispatch_ends(tmp_path: Path, lines: list[Line], expected: str | None) -> None:
    actions, tally = read_bytes(tmp_path, jsonl(*lines))
    found = [action.outcome for action in actions if isinstance(action, Dispatch)]
    found += ["pending"] * tally.pending + ["cancelled"] * tally.cancelled
    assert found == ([expected] if expected else [])
    counted = tally.mapped + tally.pending + tally.cancelled + tally.ignored.total()
    assert len(lines) == tally.read == counted


def test_the_agent_is_its_type_and_never_its_instance(tmp_path: Path) -> None:
    lines = [call("t1", None, name="al"), result("t1", "Ok", agentType="Plan")]
    lines += [call("t2", None, name="bo"), result("t2", "Ok")]
    actions, _ = read_bytes(tmp_path, jsonl(*lines))
    assert [a.agent for a in actions if isinstance(a, Dispatch)] == ["Plan", "general-purpose"]


def dispatches(folder: Path, *lines: Line) -> list[tuple[str, str]]:
    actions, _ = read_bytes(folder, jsonl(*lines))
    return [(each.id, each.outcome) for each in actions if isinstance(each, Dispatch)]


def test_a_resumed_agent_does_not_inherit_its_last_report(tmp_path: Path) -> None:
    first = notification("a1", STUCK)
    lines = [*LAUNCH, first, as_user(first), call("t2", at=40), receipt("t2", "a1", at=41)]
    lines.append(notification("a1", "Done.", at=50))
    assert dispatches(tmp_path, *lines) == [("t1", "blocked"), ("t2", "clean")]


def test_resuming_an_agent_ends_its_unreported_run(tmp_path: Path) -> None:
    lines = [*LAUNCH, notification("a1", None), call("t2", at=40), receipt("t2", "a1", at=41)]
    assert dispatches(tmp_path, *lines) == [("t1", "clean")]


@pytest.mark.parametrize("order", [("a", "b"), ("b", "a")])
def test_an_agent_may_report_back_in_another_file(tmp_path: Path, order: tuple[str, str]) -> None:
    (tmp_path / "a").write_bytes(jsonl(*LAUNCH))
    (tmp_path / "b").write_bytes(jsonl(notification("a1", STUCK)))
    actions, tally = read(*(tmp_path / name for name in order))
    assert [action.id for action in actions] == ["t1"]
    assert tally.pending == 0


def test_a_broken_line_is_refused_but_a_half_written_last_one_is_not(tmp_path: Path) -> None:
    deep = b'{"a":' * 100_000 + b"\n"
    data = b"garbage\n" + jsonl(call("t1")) + deep + jsonl(result("t1", "Ok")) + b'{"type":"us'
    actions, tally = read_bytes(tmp_path, data)
    assert len(actions) == 1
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
