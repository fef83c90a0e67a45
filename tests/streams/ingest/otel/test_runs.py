"""Which spans are runs, under what name, and how they end. Real SDKs are in `test_recorded`."""

import json

import pytest

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS
from tests.support.spans import START_MS, event, run, span, step, tool
from tests.support.traces import TraceDriver

FAILED = {"status": {"code": 2}}
LANGCHAIN = "openinference.instrumentation.langchain"


def unnamed(id, start, end, name, values=None, parent=0):
    invoked = {"gen_ai.operation.name": "invoke_agent"} | (values or {})
    return span(id, parent, start, end, invoked, name=name)


def raising(kind):
    return FAILED | {"events": [event("exception", {"exception.type": kind})]}


def attempt(id, **fields):
    return run(id, id, id + 1, {"agent_key": "k", "task_id": "t"}, parent=1, **fields)


def node(id, name, parent=1, **fields):
    metadata = {"langgraph_node": name, "langgraph_checkpoint_ns": f"{name}:{id}"}
    return span(id, parent, id, id + 1, {"metadata": json.dumps(metadata)}, name=name, **fields)


def sent(*spans, scope="tests"):
    """One by one, as they end."""
    driver = TraceDriver(Settings())
    for each in spans:
        driver.send(each, resource={"service.name": "shop"}, scope=scope)
        driver.crash()
    return driver


def runs(driver):
    return [(each.agent, each.outcome) for each in driver.actions if isinstance(each, Dispatch)]


CASES = {
    "named by its span": ([unnamed(1, 0, 1, "invoke_agent clerk")], [("clerk", "clean")]),
    "its span names the model": (
        [unnamed(1, 0, 1, "invoke_agent m1", {"gen_ai.request.model": "m1"})],
        [("shop", "clean")],
    ),
    "its span may quote a prompt": ([unnamed(1, 0, 1, "Where is it?")], [("shop", "clean")]),
    "a wrapper": ([run(2, 0, 1, parent=1), unnamed(1, 0, 2, "flow")], [("builder", "clean")]),
    "a wrapper that works too": (
        [run(2, 0, 1, parent=1), step(3, 1, 1, 2, agent=None), unnamed(1, 0, 2, "lead")],
        [("builder", "clean"), ("lead", "clean")],
    ),
    "traced twice": (
        [run(2, 0, 1, agent="a_b", parent=3), span(3, 1, 0, 1), run(1, 0, 2, agent="a-b")],
        [("a_b", "clean")],
    ),
    "traced twice, the outer first": (
        [run(1, 0, 2), run(2, 0, 1, parent=1)],
        [("builder", "clean")],
    ),
    "only the outer fails": (
        [run(2, 0, 1, parent=1), run(1, 0, 2, **FAILED)],
        [("builder", "clean"), ("builder", "errored")],
    ),
    "it calls itself": (
        [run(3, 0, 1, parent=2), tool(2, 1, 0, 1), run(1, 0, 2)],
        [("builder", "clean")] * 2,
    ),
    "cancelled": ([run(1, 0, 1, **raising("asyncio.CancelledError"))], []),
    "cancelled in Strands": ([run(1, 0, 1, {"strands.cancellation.type": "CancelledError"})], []),
    "its stream was closed": ([run(1, 0, 1, **raising("GeneratorExit"))], [("builder", "clean")]),
    "a status by name": ([run(1, 0, 1, status={"code": "ERROR"})], [("builder", "errored")]),
    "a retry that works": (
        [attempt(2, **FAILED), attempt(3), span(1, 0, 0, 9)],
        [("builder", "clean")],
    ),
    "retries that fail": (
        [attempt(2, **FAILED), attempt(3, **FAILED), span(1, 0, 0, 9)],
        [("builder", "errored")],
    ),
}


@pytest.mark.parametrize(("spans", "expected"), CASES.values(), ids=CASES)
def test_the_runs_of_a_trace(spans, expected):
    assert runs(sent(*spans)) == expected


def test_a_failed_attempt_is_told_even_if_nothing_follows():
    driver = sent(attempt(2, **FAILED))
    assert runs(driver) == []
    driver.move_to(START_MS + HOUR_MS)
    assert runs(driver) == [("builder", "errored")]


def test_an_older_graph_is_known_by_its_nodes_and_a_plain_chain_is_none():
    root = span(1, 0, 0, 9, name="support", **FAILED)
    graph = sent(node(2, "triage"), node(3, "tools"), root, scope=LANGCHAIN)
    assert runs(graph) == [("triage", "clean"), ("support", "errored")]
    assert runs(sent(step(2, 1, 0, 1, agent=None), root, scope=LANGCHAIN)) == []


@pytest.mark.parametrize(
    ("steps", "hangs"), [((step,), False), ((tool,), False), ((step, tool), True)]
)
def test_an_unknown_sdks_steps_are_a_run_if_they_are_of_both_kinds(steps, hangs):
    driver = sent(*(each(2 + n, 1, n, n + 1, agent=None) for n, each in enumerate(steps)))
    assert bool(driver.move_to(START_MS + HOUR_MS)) == hangs


def test_an_older_claude_code_names_a_tool_only_above_its_call():
    driver = sent(
        span(3, 2, 0, 1, {"success": False}, name="claude_code.tool.execution"),
        span(2, 1, 0, 1, {"tool_name": "Bash"}, name="claude_code.tool"),
        span(1, 0, 0, 2, {"terminal.type": "tmux"}, name="claude_code.interaction"),
    )
    call, dispatch, _ = driver.actions
    assert (call.agent, call.tool, call.outcome, dispatch.attended) == (
        "shop",
        "Bash",
        "error",
        True,
    )


def test_spans_that_give_nothing_are_counted_by_service_and_reason():
    driver = TraceDriver(Settings())
    driver.send(step(2, 1, 0, 1, agent=None), span(1, 0, 0, 2), resource={"service.name": "web"})
    assert driver.counters.spans.ignored == {("web", "no_agent"): 1, ("web", "unowned"): 1}
    for number in range(200):
        driver.send(span(1, 0, 0, 1, trace=2 + number), resource={"service.name": f"s{number}"})
    assert len(driver.counters.spans.ignored) == 102
    assert driver.counters.spans.ignored["(others)", "no_agent"] == 101
