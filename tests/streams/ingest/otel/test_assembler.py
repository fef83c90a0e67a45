"""Requests in, and the runs that their actions open and close, in the order of arrival."""

import json
from itertools import permutations

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.span_attributes import AGENT, ENCLOSING_RUNS, RUN, START_SPAN
from tests.support.spans import MARKER, OPENAI, START_MS, event, run, span, step, tool
from tests.support.traces import TraceDriver

TRIPPED = {"code": 2, "message": f"Guardrail tripwire triggered: {MARKER}"}
SHOP = {"scope": OPENAI, "resource": {"service.name": "shop"}}


def monitor(*spans, **settings):
    """It has been sent each span in a request of its own."""
    driver = TraceDriver(Settings(**settings))
    for each in spans:
        driver.send(each)
    return driver


def working(driver):
    """The agent of each run that is open."""
    named, closed = {}, set()
    for each in driver.actions:
        key = (f"{each.tenant}/{each.agent}".removeprefix("default/"), each.run)
        if each.kind == "dispatch" or getattr(each, "state", None) == "idle":
            closed.add(key)
        elif each.kind != "task":
            named[key] = None
    return [agent for agent, name in named if (agent, name) not in closed]


def of_kind(actions, kind):
    return [each for each in actions if each.kind == kind]


def outcomes(driver):
    return [(each.outcome, each.reason) for each in of_kind(driver.actions, "dispatch")]


def runs(driver):
    """The spans that each run's calls and dispatch came from."""
    found = {}
    for each in driver.actions:
        if each.kind in ("model_call", "tool_call", "dispatch"):
            found.setdefault(each.run, []).append(int(each.id[32:], 16))
    return sorted(found.values())


def call(name):
    return {"gen_ai.agent.call.id": name}


def test_a_run_is_its_calls_a_dispatch_and_idle():
    resource = {"service.namespace": "acme", "service.instance.id": "pod-1", "service.version": "7"}
    model = step(2, 1, 0, 3, {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 11})
    retrieval = step(4, 1, 4, 4, {"gen_ai.operation.name": "retrieval"})
    actions = monitor().send(run(1, 0, 5), model, tool(3, 1, 3, 4), retrieval, resource=resource)
    kinds = ["model_call", "heartbeat", "tool_call", "dispatch", "status"]
    assert [each.kind for each in actions] == kinds
    [labels] = {(a.tenant, a.trace, a.instance, a.version, len(a.run), a.run) for a in actions}
    assert labels[:5] == ("acme", f"{1:032x}", "pod-1", "7", 16)
    asked, _, called, dispatch, idle = actions
    assert (asked.time, asked.input_tokens, asked.duration_ms) == (START_MS + 3000, 11, 3000)
    assert (called.tool, called.outcome, called.duration_ms) == ("search", "ok", 1000)
    assert (dispatch.id, dispatch.outcome) == (f"{1:032x}{1:016x}", "clean")
    assert (dispatch.duration_ms, dispatch.model, dispatch.input_tokens) == (5000, "m", None)
    assert (idle.state, idle.time) == ("idle", START_MS + 5000)


def test_a_runs_totals_count_only_when_nothing_below_can_be_in_them():
    totals = {"gen_ai.usage.input_tokens": 50}

    def tokens(*below):
        return of_kind(monitor().send(*below, run(1, 0, 5, totals)), "dispatch")[-1].input_tokens

    assert tokens() == tokens(step(2, 1, 0, 1)) == 50
    assert tokens(step(2, 1, 0, 1, totals)) is None
    assert tokens(run(2, 0, 1, agent="inner", parent=1)) is None


@pytest.mark.parametrize("ids", [{}, call("a")])
@pytest.mark.parametrize("agent", ["builder", None])
def test_a_finished_run_is_closed_in_any_order(agent, ids):
    steps = [step(3, 2, 1, 5, ids, agent=agent), step(4, 1, 2, 7, ids, agent=agent)]
    for order in permutations([*steps, span(2, 1, 0, 5), run(1, 0, 5, ids)]):
        driver = monitor(*order)
        assert (working(driver), len(of_kind(driver.actions, "model_call"))) == ([], 2)


def test_a_finished_run_does_not_close_a_hung_one():
    for order in permutations([step(2, 1, 0, 1, trace=7), step(2, 1, 0, 2), run(1, 0, 5)]):
        driver = monitor(*order)
        assert working(driver) == ["builder"]
        driver.send(run(1, 0, 4, trace=7))
        assert working(driver) == []


@pytest.mark.parametrize("ids", [({}, {}), (call("a"), call("b"))])
def test_concurrent_runs_in_one_trace_are_told_apart(ids):
    one, other = ids
    driver = monitor(step(3, 1, 0, 1, one), step(4, 2, 0, 1, other), run(1, 0, 2, one, parent=9))
    assert working(driver) == ["builder"]
    driver.send(step(5, 2, 2, 3, other), run(2, 0, 3, other, parent=9))
    assert (working(driver), runs(driver)) == ([], [[3, 1], [4, 5, 2]])


def test_named_steps_in_turns_are_one_run():
    driver = monitor(
        *(step(11, 10, 0, 1), step(21, 20, 0, 2), span(10, 1, 0, 3), span(20, 2, 0, 4)),
        *(step(13, 12, 3, 5), step(23, 22, 4, 6), span(22, 2, 4, 7), span(12, 1, 3, 8)),
        *(run(1, 0, 9, parent=9), run(2, 0, 9, parent=9)),
    )
    assert (working(driver), runs(driver)) == ([], [[11, 13, 1], [21, 23, 2]])


def test_a_retry_under_the_same_id_is_another_run():
    same = call("a")
    driver = monitor(step(3, 1, 0, 1, same), run(1, 0, 2, same, parent=9), step(4, 2, 3, 4, same))
    assert working(driver) == ["builder"]
    driver.send(run(2, 3, 5, same, parent=9))
    assert (working(driver), runs(driver)) == ([], [[3, 1], [4, 2]])


def test_steps_whose_parents_were_filtered_out_end_with_their_run():
    assert working(monitor(step(3, 7, 0, 1), step(4, 8, 1, 2), run(1, 0, 3))) == []


def test_named_steps_of_no_run_end_with_their_trace():
    assert working(monitor(step(2, 1, 0, 1), span(1, 0, 0, 2), step(2, 0, 0, 1, trace=2))) == []


def test_a_step_that_a_coarse_clock_ends_after_its_run_is_still_part_of_it():
    said = {"gen_ai.output.messages": "BLOCKED: no key"}
    driver = monitor()
    driver.send(run(1, 0, 2), step(2, 1, 1, 2.001, said, agent=None))
    assert outcomes(driver)[0][0] == "blocked"


def test_a_repeat_gives_nothing_and_is_counted():
    driver = monitor()
    assert driver.send(step(3, 2, 0, 1, agent=None), span(2, 1, 0, 2, status=TRIPPED)) == []
    assert [each.kind for each in driver.send(run(1, 0, 3))] == ["model_call", "dispatch", "status"]
    assert driver.send(step(3, 2, 0, 1, agent=None), run(1, 0, 3)) == []
    assert (outcomes(driver), driver.counters.spans.ignored_for("repeated")) == (
        [("blocked", "guardrail")],
        2,
    )


def test_a_nested_guardrail_is_the_inner_agents_alone():
    driver = monitor()
    driver.send(span(3, 2, 0, 1, status=TRIPPED), run(2, 0, 2, agent="in", parent=1), run(1, 0, 3))
    assert outcomes(driver) == [("blocked", "guardrail"), ("clean", None)]


def test_parents_in_a_ring():
    driver = monitor()
    driver.send(step(2, 3, 0, 1, agent=None), span(3, 2, 0, 1), run(1, 0, 2, parent=1))
    assert outcomes(driver) == [("clean", None)]


def test_a_childs_step_is_a_heartbeat_of_the_runs_that_began_before_it():
    driver = monitor(step(2, 1, 0, 1, agent="outer"), step(6, 5, 2, 3, agent="inner"))
    driver.send(step(9, 8, 4, 5, agent="later"))
    [beat] = of_kind(driver.send(step(7, 5, 3, 9, agent="inner")), "heartbeat")
    assert (beat.agent, beat.run, beat.time) == ("outer", driver.actions[0].run, START_MS + 9000)


def test_a_busy_run_does_not_keep_its_hung_twin_alive():
    driver = monitor(step(3, 1, 0, 1), *(step(10 + n, 2, n, n + 1) for n in range(9)))
    assert of_kind(driver.actions, "heartbeat") == []


def test_with_the_span_processor_only_true_ancestors_get_heartbeats():
    def marks(agent, id, *enclosing):
        around = ",".join(f"{each:016x}" for each in enclosing)
        return {AGENT: agent, RUN: f"{id:016x}", ENCLOSING_RUNS: around}

    driver = monitor(
        span(11, 1, 0, 0, marks("outer", 1), name=START_SPAN),
        span(12, 2, 1, 1, marks("sibling", 2, 1), name=START_SPAN),
        span(13, 3, 2, 2, marks("inner", 3, 1), name=START_SPAN),
    )
    assert working(driver) == ["outer", "sibling", "inner"]
    actions = driver.send(step(14, 3, 2, 9, marks("inner", 3, 1), agent=None))
    assert [(a.kind, a.agent) for a in actions] == [("model_call", "inner"), ("heartbeat", "outer")]
    driver.send(run(3, 2, 9, marks("inner", 3, 1), agent="inner", parent=1))
    assert (working(driver), runs(driver)) == (["outer", "sibling"], [[14, 3]])


def test_an_unnamed_run_that_goes_silent_gets_a_stand_in_until_it_ends():
    driver = monitor(silence_seconds=60)
    driver.send(step(2, 1, 0, 1, agent=None), **SHOP)
    driver.send(step(2, 1, 0, 1, agent=None, trace=2))  # Perhaps no agent's at all.
    assert driver.move_to(START_MS + 59_999) == []
    driver.move_to(START_MS + 60_000)
    assert working(driver) == ["unnamed agent of shop"]
    driver.send(run(1, 0, 90))
    assert working(driver) == []


def test_an_unnamed_loop_goes_to_the_agent_with_the_same_instructions():
    def turn(number, trace):
        told = {"llm.tools.0.tool.json_schema": MARKER}
        id = 10 * number
        return (
            step(id + 1, id, number, number + 0.1, told, agent=None, trace=trace),
            tool(id + 2, id, number + 0.1, number + 0.2, agent=None, trace=trace),
            span(id, 1, number, number + 0.3, trace=trace),
        )

    driver = monitor()
    driver.send(*turn(1, 1), run(1, 0, 2), **SHOP)
    driver.crash()
    calls = [len(of_kind(driver.send(*turn(n, 2), **SHOP), "tool_call")) for n in range(1, 11)]
    assert (calls, working(driver)) == ([0] * 7 + [8, 1, 1], ["builder"])
    driver.send(run(1, 0, 12, trace=2), **SHOP)
    assert (working(driver), len(runs(driver))) == ([], 2)


def test_unnamed_polling_whose_result_changes_waits_for_its_name():
    polls = [tool(2 + n, 1, n, n + 1, {"output.value": f"{n}%"}, agent=None) for n in range(50)]
    assert monitor(*polls).actions == []


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("", "errored"),
        ('"BLOCKED: no key"', "blocked"),
        ({"result": "I could not verify the fix."}, "partial"),
        ({"log": "Error: disk full"}, "clean"),
        ({"messages": [{"type": "tool", "data": {"content": "Error: disk full"}}]}, "clean"),
        ([{"role": "assistant", "parts": [{"type": "text", "content": "BLOCKED: x"}]}], "blocked"),
        pytest.param("[" * 100_000, "clean", id="deep"),
    ],
)
def test_the_answer_is_found_in_its_wrapping(output, outcome):
    text = output if isinstance(output, str) else json.dumps(output)
    assert monitor().send(run(1, 0, 1, {"output.value": text}))[0].outcome == outcome


def test_settings_name_the_tenant_and_agent_even_when_only_the_run_has_them():
    spans = step(2, 1, 0, 1), run(1, 0, 2, {"team": "red", "role": "coder"})
    driver = monitor(*spans, otel_tenant_attributes=("team",), otel_agent_attributes=("role",))
    [dispatch] = of_kind(driver.actions, "dispatch")
    assert (dispatch.tenant, dispatch.agent, working(driver)) == ("red", "coder", [])


def test_evaluations_and_memory_writes_only_when_asked_for():
    result = {"gen_ai.evaluation.name": "quality", "gen_ai.evaluation.score.value": 0.6}
    flattened = {
        "gen_ai.agent.name": "builder",
        "evaluations.0.evaluation.name": "quality",
        "evaluations.0.evaluation.label": "fail",
        "evaluations.1.evaluation.name": "tone",
        "evaluations.1.evaluation.score": 1.0,
    }
    spans = [
        step(2, 1, 0, 1, {"gen_ai.operation.name": "update_memory"}),
        run(1, 0, 2, events=[event("gen_ai.evaluation.result", result)]),
        span(1, 0, 8, 9, flattened, trace=2),
    ]
    assert [each.kind for each in monitor().send(*spans)] == ["dispatch", "status"]
    driver = monitor(otel_evaluations=("quality",), otel_memory_operations=("update_memory",))
    actions = driver.send(*spans)
    assert [each.verdict for each in of_kind(actions, "task")] == ["yellow", "reshape"]
    assert (len(of_kind(actions, "memory_write")), working(driver)) == (1, [])


FAILED = {"gen_ai.evaluation.name": "quality", "gen_ai.evaluation.score.label": "fail"}
NAMED = FAILED | {"gen_ai.agent.name": "builder"}
LINK = {"traceId": f"{1:032x}", "spanId": f"{1:016x}"}
EVALUATIONS = {
    "inside": span(5, 1, 1, 2, FAILED),
    "inside and named": span(5, 1, 1, 2, NAMED),
    "a late child": span(5, 1, 8, 9, FAILED),
    "the next sibling": span(5, 9, 8, 9, NAMED),
    "the parent": span(9, 0, 0, 9, NAMED),
    "linked": span(5, 0, 8, 9, FAILED, trace=2, links=[LINK]),
}


@pytest.mark.parametrize("ids", [{}, call("a")])
@pytest.mark.parametrize("place", EVALUATIONS)
def test_an_evaluation_names_the_run_that_it_judges(place, ids):
    spans = [step(2, 1, 0, 1, ids), run(1, 0, 3, ids, parent=9), EVALUATIONS[place]]
    spans.sort(key=lambda each: each["endTimeUnixNano"])
    driver = monitor(*spans, otel_evaluations=("*",))
    [task], [dispatch] = of_kind(driver.actions, "task"), of_kind(driver.actions, "dispatch")
    assert (task.run, task.trace, working(driver)) == (dispatch.run, dispatch.trace, [])


@pytest.mark.parametrize("marks", [{}, {RUN: f"{1:016x}"}, call("a")])
def test_an_evaluation_finds_a_run_whose_trace_has_expired(marks):
    driver = monitor(run(1, 0, 3, marks), otel_evaluations=("*",))
    driver.move_to(START_MS + 3_600_000)
    values = NAMED | ({} if RUN in marks else marks)
    [task] = driver.send(span(5, 0, 3500, 3501, values, trace=2, links=[LINK]))
    assert task.run == driver.actions[0].run
