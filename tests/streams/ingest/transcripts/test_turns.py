"""Shapes that a headless recording does not have: people, older versions, forks."""

import json

import pytest

from fleetpulse.schemas.actions import Dispatch, ModelCall, ToolCall
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.replay import replay
from tests.support.reading import read, read_bytes
from tests.support.transcripts import answer, call, jsonl, line, notification, prompt, result


@pytest.fixture
def told(tmp_path):
    def outcomes(lines, kind=Dispatch):
        actions, tally = read_bytes(tmp_path, jsonl(*lines))
        assert not tally.refused
        return [each.outcome for each in actions if isinstance(each, kind)]

    return outcomes


ERROR = answer("API Error: 529 Overloaded", at=3, isApiErrorMessage=True)
OVER = line("system", 6, subtype="turn_duration")
NOTICE = prompt(notification("b1", "Built.")["content"], at=7)
COMMAND = prompt("<command-name>/review</command-name>", at=7)
CLAUDE = {
    "an error that it got over": ([prompt(), ERROR, answer("Done.")], ["clean"]),
    "interrupted": ([prompt(), answer("So"), prompt("[Request interrupted by user]", at=6)], []),
    "left for another prompt": (
        [prompt(), call("c", tool="Read"), prompt(at=2), answer("Ok")],
        ["clean"],
    ),
    "a remark before a call": (
        [prompt(), answer("I cannot proceed", stop=None), call("c", tool="Read", at=6)],
        [],
    ),
    "an older version's answer": ([prompt(), answer("Done.", stop=None)], ["clean"]),
    "work after a notice": (
        [prompt(), answer("Ok"), OVER, NOTICE, answer("Seen", at=8)],
        ["clean"],
    ),
    "an error after a notice": (
        [prompt(), answer("Ok"), OVER, NOTICE, ERROR | {"timestamp": NOTICE["timestamp"]}],
        ["clean", "errored"],
    ),
    "a command that runs nothing": ([prompt(), answer("Ok"), COMMAND], ["clean"]),
    "a command that is work": (
        [prompt(), answer("Ok"), COMMAND, answer("Fine", at=9)],
        ["clean"] * 2,
    ),
    "compaction in a turn": (
        [prompt(), prompt("So far", isCompactSummary=True, at=2), answer("Ok")],
        ["clean"],
    ),
    "a hook sends it back": (
        [
            prompt(),
            answer("Ok"),
            prompt("Stop hook feedback: no", at=6),
            answer("BLOCKED: hook", at=8),
        ],
        ["blocked"],
    ),
}


@pytest.mark.parametrize(("lines", "expected"), CLAUDE.values(), ids=CLAUDE)
def test_claude_codes_turns(told, lines, expected):
    assert told(lines) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Exit code 1\nPermission to write /etc was denied", ["error"]),
        ("The user doesn't want to proceed with this tool use.", ["denied"]),
        ("Permission to use Bash with command rm has been denied.", ["denied"]),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", []),
        ("<tool_use_error>Cancelled: parallel tool call Bash(ls) errored</tool_use_error>", []),
    ],
)
def test_a_failed_call(told, text, expected):
    assert told([call("c", tool="Bash"), result("c", text, is_error=True)], ToolCall) == expected


def test_usage_counts_once_for_a_message_with_its_last_figures(tmp_path):
    def part(id, output, at):
        usage = {"input_tokens": 1, "cache_read_input_tokens": 9, "output_tokens": output}
        made = answer("So", at=at, stop=None)
        return made | {"message": made["message"] | {"id": id, "usage": usage}}

    actions, _ = read_bytes(tmp_path, jsonl(part("a", 1, 1), part("a", 40, 2), part("b", 5, 3)))
    counts = [(a.input_tokens, a.output_tokens) for a in actions if isinstance(a, ModelCall)]
    assert counts == [(10, 40), (10, 5)]


@pytest.mark.parametrize(
    ("folder", "settings", "name"),
    [
        ("C:\\Users\\dev\\shop\\", {}, "claude-code@shop"),
        ("/srv/shop/.claude/worktrees/quiet-fox", {}, "claude-code@shop"),
        (None, {}, "claude-code@unknown"),
        ("/srv/shop", {"transcript_agent": "nightly"}, "nightly"),
    ],
)
def test_the_agents_name(tmp_path, folder, settings, name):
    data = jsonl(prompt(cwd=folder), answer("Ok", cwd=folder and "/srv/shop/src"))
    actions, _ = read_bytes(tmp_path, data, settings=Settings(**settings))
    assert {each.agent for each in actions} == {name}


def test_stream_json_with_no_times_is_dated_by_its_file(tmp_path):
    lines = [
        {"type": "system", "subtype": "init", "cwd": "/srv/shop"},
        {"type": "assistant", "message": answer("Ok", stop=None)["message"]},
        {"type": "result", "subtype": "error_during_execution", "is_error": True},
    ]
    actions, _ = read_bytes(tmp_path, jsonl(*(each | {"session_id": "s"} for each in lines)))
    modified = (tmp_path / "input").stat().st_mtime_ns // 10**6
    assert (actions[-1].outcome, actions[-1].time) == ("errored", modified)


@pytest.mark.parametrize("last", ["Ok", "API Error: 529"])
def test_a_workflows_agent_has_only_its_own_file(tmp_path, last):
    folder = tmp_path / "s/subagents/workflows/wf"
    folder.mkdir(parents=True)
    lines = prompt(), answer(last, isApiErrorMessage=last != "Ok")
    own = {"isSidechain": True, "agentId": "w0"}
    (folder / "agent-w0.jsonl").write_bytes(jsonl(*(each | own for each in lines)))
    (folder / "agent-w0.meta.json").write_text('{"agentType": "checker"}')
    actions, tally = read(tmp_path)
    assert (actions[-1].agent, actions[-1].outcome) == (
        "checker",
        ["errored", "clean"][last == "Ok"],
    )
    assert not tally.skipped


def test_a_persons_habits_raise_nothing(tmp_path):
    """Daily for three weeks, with a long pause in each turn, and then never again."""
    lines = []
    for day in range(1, 22):
        turn = prompt(), call(f"c{day}", tool="Bash"), result(f"c{day}", "ok", at=3000)
        for each in (*turn, answer("Ok", at=3001)):
            lines.append(each | {"timestamp": each["timestamp"].replace("-01T", f"-{day:02}T")})
    actions, _ = read_bytes(tmp_path, jsonl(*lines))
    scored = replay(actions, Settings(), at=actions[-1].time + 60 * DAY_MS)
    assert {each.type for each in scored.transitions} <= {"relevance.changed"}
    card = scored.tenants["default"]["agents"]["claude-code@shop"]
    assert (card["concerns"], card["calibration"]["clean"]) == ([], 21)


def codex(*payloads):
    kinds = {"session": "session_meta", "function_call": "response_item"}
    return [
        {
            "timestamp": 1_770_000_000 + second,
            "type": kinds.get(kind.removesuffix("_output"), "event_msg"),
            "payload": {"type": kind, **fields},
        }
        for second, (kind, fields) in enumerate(payloads)
    ]


SESSION = "session", {"id": "5", "cwd": "/srv/shop"}
ASKED, SAID = ("user_message", {"message": "Fix it."}), ("agent_message", {"message": "Done."})
COMPLETE = "task_complete", {"last_agent_message": "Done."}


def started(id):
    return "task_started", {"turn_id": id}


CODEX = {
    "before task_started": ([SESSION, ASKED, SAID, ASKED, SAID], ["clean"] * 2),
    "steered": ([SESSION, started("6"), ASKED, ASKED, COMPLETE], ["clean"]),
    "aborted": ([SESSION, started("6"), ASKED, SAID, ("turn_aborted", {})], []),
    "no answer": ([SESSION, started("6"), ASKED, ("task_complete", {})], ["errored"]),
    "only compacted": ([SESSION, started("6"), ("task_complete", {})], []),
    "an error": ([SESSION, started("6"), ASKED, ("error", {}), ("task_complete", {})], ["errored"]),
    "forked": (
        [("session", SESSION[1] | {"forked_from_id": "1"}), ("session", {"id": "1"}),
         started("2"), ASKED, COMPLETE, started("6"), ASKED, COMPLETE],
        ["clean"],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("payloads", "expected"), CODEX.values(), ids=CODEX)
def test_codexs_turns(told, payloads, expected):
    assert told(codex(*payloads)) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Exit code: 0\nWall time: 1 s\nOutput:\nProcess exited with code 1\n", ["ok"]),
        ("Exit code: 127\nWall time: 1 s\nOutput:\n", ["error"]),
        (json.dumps({"output": "no", "metadata": {"exit_code": 1}}), ["error"]),
        ("apply_patch verification failed: no such line", ["error"]),
        ("exec command rejected by user", ["denied"]),
        ("Wall time: 3 s\naborted by user", []),
    ],
)
def test_a_codex_calls_outcome(told, output, expected):
    called = "function_call", {"call_id": "c", "name": "shell", "arguments": "{}"}
    returned = "function_call_output", {"call_id": "c", "output": output}
    assert told(codex(SESSION, called, returned), ToolCall) == expected


def test_codexs_running_totals_are_counted_once(tmp_path):
    def total(count):
        return "token_count", {"info": {"total_token_usage": {"input_tokens": count}}}

    lines = codex(SESSION, started("6"), total(10), COMPLETE, started("7"), total(10), total(25))
    actions, _ = read_bytes(tmp_path, jsonl(*lines))
    assert [each.input_tokens for each in actions if isinstance(each, ModelCall)] == [10, 15]


def gemini(*messages):
    return [
        {"id": f"m{second}", "timestamp": 1_770_000_000 + second, "type": kind, "content": text}
        | (extra[0] if extra else {})
        for second, (kind, text, *extra) in enumerate(messages)
    ]


CHAT = gemini(
    *(("user", "Go"), ("info", "Request cancelled."), ("user", "/model"), ("user", "Again")),
    ("gemini", "", {"toolCalls": [{"id": "1", "name": "ls", "status": "error"}]}),
    *(("gemini", "Done."), ("user", "More"), ("error", "[API Error: quota]")),
)
HEADER = {"sessionId": "s", "projectHash": "ab" * 32}


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(HEADER | {"messages": CHAT}, indent=2).encode(),
        jsonl(HEADER, *CHAT),
        jsonl(HEADER, *(each for message in CHAT for each in (message, message))),
        jsonl(HEADER, *CHAT, {"$set": {"messages": CHAT}}),
    ],
    ids=["document", "lines", "written twice", "written again whole"],
)
def test_a_gemini_chat_in_every_form(tmp_path, data):
    actions, tally = read_bytes(tmp_path, data)
    found = [(each.kind, each.outcome) for each in actions if isinstance(each, Dispatch | ToolCall)]
    assert found == [("tool_call", "error"), ("dispatch", "clean"), ("dispatch", "errored")]
    assert ({each.agent for each in actions}, tally.turns) == (
        {"gemini-cli@abababab"},
        {"interrupted": 1},
    )
