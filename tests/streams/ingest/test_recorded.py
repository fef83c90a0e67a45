"""Real SDKs and coding agents, recorded against a scripted model by `tests.recording`."""

import gzip
import json
import re
from collections import Counter

import pytest

from fleetpulse.schemas.actions import Dispatch, ModelCall, ToolCall
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.ingest.otel.records import pack
from tests.recording.sources import NAMED_BY_STARTS, SOURCES
from tests.recording.wire import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.reading import read, read_bytes
from tests.support.recorded import RECORDED, SDKS, exported
from tests.support.traces import TraceDriver

SETTINGS = Settings()
PROGRAMS = ("claude-code", "claude-code-stream", "codex", "gemini-cli")

# A tool's exception ends the run in these, unless the user handles it.
RAISES = ("adk", "langchain", "openllmetry", "pydantic-ai")
RAISES_AT_ITS_LIMIT = (*RAISES, "langgraph", "openai-agents")
NO_CONTENT = ("adk", "claude-code-traces")
UNNAMED_STEPS = (*NAMED_BY_STARTS, "vercel")


def outcomes(actions):
    return [(each.agent, each.outcome) for each in actions if isinstance(each, Dispatch)]


def calls(actions):
    return Counter(each.outcome for each in actions if isinstance(each, ToolCall))


def incidents(actions):
    later = max(each.time for each in actions) + HOUR_MS
    found = replay(actions, SETTINGS, at=later).transitions
    return [
        (e.type, e.agent) for e in found if e.type in ("agent.dormant", "run.hung", "run.looping")
    ]


def from_files(source, scenario):
    actions, tally = read(RECORDED / source / scenario)
    assert not (tally.refused or tally.unreadable or tally.skipped)
    return actions


def live(source, scenario):
    """Request by request, with a crash after each, and then an hour of silence."""
    lines = exported(source, scenario)
    batches = [decode_spans(line, "json", SETTINGS).spans for line in lines]
    stage = TraceDriver(SETTINGS, batches[0][0].time)
    for spans in batches:
        stage.append(pack(spans))
        stage.commit()
        stage.crash()
    stage.move_to(stage.now + HOUR_MS)
    return stage.actions


def name_in(sdk):
    return "shop" if sdk == "claude-code-traces" else "clerk"


def test_every_source_has_every_scenario():
    wanted = {(name, each) for name, source in SOURCES.items() for each in source.scripts}
    found = {(path.parent.name, path.name) for path in RECORDED.glob("*/*/")}
    assert found == {(name, each) for name, each in wanted if not each.startswith("child")}


def test_no_recording_names_a_real_folder():
    for path in RECORDED.rglob("*.gz"):
        text = gzip.decompress(path.read_bytes()).decode()
        assert not re.search(r"/root/|/tmp/tmp|-tmp-tmp|/home/(?!dev|user)|site-packages", text), (
            path
        )


@pytest.mark.parametrize("route", [from_files, live])
@pytest.mark.parametrize("sdk", SDKS)
class TestAnSdk:
    def test_clean(self, sdk, route):
        actions = route(sdk, "clean")
        assert (outcomes(actions), calls(actions)) == ([(name_in(sdk), "clean")], {"ok": 1})
        (card,) = replay(actions, SETTINGS).tenants["default"]["agents"].values()
        tokens = card["tokens"]["input"], card["tokens"]["output"]
        assert tokens == (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS)
        assert incidents(actions) == []

    def test_blocked(self, sdk, route):
        outcome = "clean" if sdk in NO_CONTENT else "blocked"
        assert outcomes(route(sdk, "blocked")) == [(name_in(sdk), outcome)]

    def test_failing_tool(self, sdk, route):
        actions, outcome = route(sdk, "failing-tool"), "errored" if sdk in RAISES else "clean"
        assert (outcomes(actions), calls(actions)) == ([(name_in(sdk), outcome)], {"error": 1})

    def test_crash(self, sdk, route):
        actions, name = route(sdk, "crash"), "shop" if sdk == "smolagents" else name_in(sdk)
        assert (outcomes(actions), incidents(actions)) == ([(name, "errored")], [])

    def test_loop(self, sdk, route):
        actions = route(sdk, "loop")
        outcome = "errored" if sdk in RAISES_AT_ITS_LIMIT else "partial"
        assert outcomes(actions) == [(name_in(sdk), outcome)]
        # CrewAI stops one itself, after five calls.
        told = [] if sdk in (*NO_CONTENT, "crewai") else ["run.looping"]
        assert [kind for kind, _ in incidents(actions)] == told

    def test_hang(self, sdk, route):
        actions = route(sdk, "hang")
        name = "unnamed agent of shop" if sdk in UNNAMED_STEPS else name_in(sdk)
        assert (outcomes(actions), incidents(actions)) == ([], [("agent.dormant", name)])


@pytest.mark.parametrize("route", [from_files, live])
@pytest.mark.parametrize("sdk", NAMED_BY_STARTS)
def test_the_span_processor_names_every_crash_and_hang(sdk, route):
    crash = route(f"{sdk}+starts", "crash")
    assert (outcomes(crash), incidents(crash)) == ([("clerk", "errored")], [])
    assert incidents(route(f"{sdk}+starts", "hang")) == [("agent.dormant", "clerk")]


@pytest.mark.parametrize("sdk", ["langgraph", "openai-agents", "smolagents"])
def test_a_hang_is_named_after_a_finished_run_with_the_same_instructions(sdk):
    actions, _ = read(RECORDED / sdk / "clean", RECORDED / sdk / "hang")
    assert incidents(actions) == [("agent.dormant", "clerk")]


@pytest.mark.parametrize("program", PROGRAMS)
class TestACodingAgent:
    @pytest.mark.parametrize(
        ("scenario", "outcome", "call"),
        [
            ("clean", "clean", "ok"),
            ("blocked", "blocked", "ok"),
            ("failing-tool", "clean", "error"),
        ],
    )
    def test_a_turn(self, program, scenario, outcome, call):
        actions, name = from_files(program, scenario), f"{program.removesuffix('-stream')}@shop"
        assert (outcomes(actions), calls(actions)) == ([(name, outcome)], {call: 1})
        models = [each for each in actions if isinstance(each, ModelCall)]
        assert [each.input_tokens for each in models] == [INPUT_TOKENS] * 2

    def test_crash(self, program):
        # Headless, Gemini CLI writes nothing of an API error.
        found = [outcome for _, outcome in outcomes(from_files(program, "crash"))]
        assert found == ([] if program == "gemini-cli" else ["errored"])

    def test_loop(self, program):
        actions = from_files(program, "loop")
        # Codex has no limit and was killed. Gemini CLI stops one itself, after four calls.
        assert [each for _, each in outcomes(actions)] == ["partial"] * (program != "codex")
        assert [k for k, _ in incidents(actions)] == ["run.looping"] * (program != "gemini-cli")

    def test_a_finished_file_holds_no_hang(self, program):
        actions = from_files(program, "hang")
        assert (outcomes(actions), calls(actions), incidents(actions)) == ([], {"ok": 1}, [])


@pytest.mark.parametrize("program", ["claude-code", "claude-code-stream"])
@pytest.mark.parametrize(
    ("scenario", "expected"),
    {
        "sub-agent": [("general-purpose", "blocked")],
        "background": [("general-purpose", "blocked")],
        "sub-agent-crash": [("general-purpose", "errored")],
        "turn-limit": [("brief", "partial")],
        "turn-limit-foreground": [("brief", "partial")],
        "resumed": [("general-purpose", "blocked"), ("general-purpose", "clean")],
        "unknown-type": [],
        "denied": [],
    }.items(),
)
def test_claude_codes_sub_agents(program, scenario, expected):
    actions = from_files(program, scenario)
    assert outcomes(actions) == [("claude-code@shop", "clean"), *expected]
    assert {each.agent for each in actions} == {"claude-code@shop", *dict(expected)}
    failed = {"unknown-type": {"error": 1}, "denied": {"denied": 1}}.get(scenario, {})
    assert calls(actions) - Counter(ok=99) == failed


def test_a_codex_sub_agent_counts_once_with_its_own_steps():
    actions = from_files("codex", "sub-agent")
    assert outcomes(actions) == [("codex@shop", "clean"), ("explorer", "blocked")]
    card = replay(actions, SETTINGS).tenants["default"]["agents"]["explorer"]
    assert (card["tokens"]["input"], list(card["tools"])) == (2 * INPUT_TOKENS, ["exec_command"])
    assert card["runs"]["open"] == 0


def test_no_prompt_or_result_leaves_a_reader():
    actions, tally = read(RECORDED)
    assert len(actions) > 1000
    assert not re.search("rder 42|shipped|warehouse|broke", json.dumps(repr((actions, tally))))


COUNT = re.compile(rb'("(?:input|output)(?:_tokens)?": ?)(\d+)')


def resaved(folder, program, count):
    (path,) = (RECORDED / program / "failing-tool").iterdir()
    data, changed = COUNT.subn(rb"\g<1>" + count, gzip.decompress(path.read_bytes()))
    assert changed
    return read_bytes(folder, data)


@pytest.mark.parametrize("count", [rb"\2.0", rb'"\2"'])
@pytest.mark.parametrize("program", PROGRAMS)
def test_token_counts_in_another_spelling_give_the_same_actions(tmp_path, program, count):
    actions, tally = resaved(tmp_path, program, count)
    assert (actions, +tally.refused) == (resaved(tmp_path, program, rb"\2")[0], {})


@pytest.mark.parametrize("count", [b'"n/a"', b"-1", b"1.5"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_what_is_no_count_of_tokens_is_refused_aloud(tmp_path, program, count):
    assert set(resaved(tmp_path, program, count)[1].refused) == {"invalid_value"}


def test_traces_with_trailing_commas_give_the_same_actions(tmp_path):
    lines = exported("strands", "clean")
    edited = read_bytes(tmp_path, b"\n".join(line.rstrip()[:-1] + b",}" for line in lines))[0]
    assert edited == read_bytes(tmp_path, b"\n".join(lines))[0] != []
