"""Requests in, and the liveness that their actions leave, in the order in which they arrive."""

import json
from itertools import permutations

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.liveness import Liveness
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.ingest.otel.mapper import Mapper
from tests.support.spans import MARKER, START_MS, as_json, attributes, run, span, step

OPENAI = "openinference.instrumentation.openai_agents"
TRIPPED = {"code": 2, "message": f"Guardrail tripwire triggered: {MARKER}"}


class Monitor:
    def __init__(self, **changes):
        self.settings = Settings(**changes)
        self.mapper = Mapper(self.settings)
        self.actions = []

    def send(self, *spans, **options):
        batch = decode_spans(as_json(*spans, **options), "json", self.settings)
        assert not batch.refused
        self.actions += (made := self.mapper.feed(batch.spans))
        assert MARKER not in repr(batch) + repr(made)
        return made

    def wake(self, time):
        """With `settings`, all that `Liveness` needs of a context."""

    def states(self):
        models = {}
        for action in self.actions:
            models.setdefault((action.tenant, action.agent), Liveness()).apply(action, self)
        return {"/".join(key).removeprefix("default/"): each.state for key, each in models.items()}

    def outcomes(self):
        return [(each.outcome, each.reason) for each in self.actions if each.kind == "dispatch"]


def test_a_run_is_heartbeats_a_dispatch_and_idle():
    monitor = Monitor()
    model = step(2, 1, 0, 3, {"gen_ai.request.model": "m"})
    beat, dispatch, idle = monitor.send(run(1, 0, 5), model, resource={"service.namespace": "acme"})
    assert (beat.kind, beat.time) == ("heartbeat", START_MS + 3000)
    assert (dispatch.id, dispatch.tenant) == (f"{1:032x}{1:016x}", "acme")
    assert (dispatch.outcome, dispatch.duration_ms, dispatch.model) == ("clean", 5000, "m")
    assert (idle.state, idle.time) == ("idle", START_MS + 5000)


@pytest.mark.parametrize("agent", ["builder", None])
def test_a_finished_run_stays_idle_in_any_order(agent):
    spans = [step(3, 2, 1, 5, agent=agent), span(2, 1, 0, 5), run(1, 0, 5)]
    for order in permutations([*spans, step(4, 1, 2, 7, agent=agent)]):
        monitor = Monitor()
        for each in order:
            monitor.send(each)
        assert monitor.states() == {"builder": "idle"}


def test_a_finished_run_does_not_hide_a_hung_one():
    for order in permutations([step(2, 1, 0, 1, trace=7), step(2, 1, 0, 2), run(1, 0, 5)]):
        monitor = Monitor()
        for each in order:
            monitor.send(each)
        assert monitor.states() == {"builder": "active"}
        monitor.send(run(1, 0, 4, trace=7))  # It ends before the other did, and arrives after.
        assert monitor.states() == {"builder": "idle"}


def test_concurrent_runs_in_one_trace_are_told_apart():
    monitor = Monitor()
    one, other = ({"gen_ai.agent.call.id": name} for name in "ab")
    monitor.send(step(3, 1, 0, 1, one), step(4, 2, 0, 1, other), run(1, 0, 2, one, parent=9))
    assert monitor.states() == {"builder": "active"}


def test_a_crashed_run_is_reported_once():
    monitor = Monitor(silence_seconds=60)
    monitor.send(step(2, 1, 0, 1, trace=7))
    monitor.send(step(2, 1, 100, 101), run(1, 100, 102))
    assert monitor.states() == {"builder": "idle"}


def test_a_retry_gives_again_what_had_waited():
    monitor = Monitor()
    assert monitor.send(step(3, 2, 0, 1, agent=None), span(2, 1, 0, 2, status=TRIPPED)) == []
    first = monitor.send(run(1, 0, 3))
    assert [each.kind for each in first] == ["heartbeat", "dispatch", "status"]
    assert monitor.send(run(1, 0, 3)) == first
    assert monitor.outcomes() == [("blocked", "guardrail")] * 2


def test_a_nested_guardrail_is_the_inner_agents_alone():
    monitor = Monitor()
    inner = run(2, 0, 2, agent="inner", parent=1)
    monitor.send(span(3, 2, 0, 1, status=TRIPPED), inner, run(1, 0, 3))
    assert monitor.outcomes() == [("blocked", "guardrail"), ("clean", None)]


def test_the_quietest_traces_are_forgotten_first():
    monitor = Monitor(otel_max_spans=10)
    for trace in range(1, 21):
        monitor.send(step(2, 1, 0, 1, agent=None, trace=trace))
    assert [len(monitor.send(run(1, 0, 2, trace=trace))) for trace in (20, 1)] == [3, 2]


def test_parents_in_a_ring():
    monitor = Monitor()
    monitor.send(step(2, 3, 0, 1, agent=None), span(3, 2, 0, 1), run(1, 0, 2, parent=1))
    assert monitor.outcomes() == [("clean", None)]


def test_an_unnamed_run_gets_a_stand_in_until_it_ends():
    monitor = Monitor(silence_seconds=60)
    monitor.send(step(2, 1, 0, 1, agent=None), scope=OPENAI, resource={"service.name": "shop"})
    monitor.send(step(2, 1, 0, 1, agent=None, trace=2))  # Perhaps no agent's at all.
    assert monitor.mapper.overdue(59_999) == []
    monitor.actions += monitor.mapper.overdue(60_000)
    assert monitor.states() == {"unnamed agent of shop": "active"}
    monitor.send(run(1, 0, 90))
    assert monitor.states() == {"unnamed agent of shop": "idle", "builder": "idle"}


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
    assert Monitor().send(run(1, 0, 1, {"output.value": text}))[0].outcome == outcome


def test_settings_name_the_tenant_and_agent_even_when_only_the_run_has_them():
    monitor = Monitor(otel_tenant_attributes=("team",), otel_agent_attributes=("role",))
    monitor.send(step(2, 1, 0, 1))
    monitor.send(run(1, 0, 2, {"team": "red", "role": "coder"}))
    assert monitor.states() == {"builder": "idle", "red/coder": "idle"}


def test_evaluations_and_memory_writes_only_when_asked_for():
    result = {"gen_ai.evaluation.name": "quality", "gen_ai.evaluation.score.value": 0.6}
    events = [{"name": "gen_ai.evaluation.result", "attributes": attributes(result)}]
    flattened = {
        "gen_ai.agent.name": "builder",
        "evaluations.0.evaluation.name": "quality",
        "evaluations.0.evaluation.label": "fail",
        "evaluations.1.evaluation.name": "tone",
        "evaluations.1.evaluation.score": 1.0,
    }
    spans = [
        step(2, 1, 0, 1, {"gen_ai.operation.name": "update_memory"}),
        run(1, 0, 2, events=events),
        span(1, 0, 8, 9, flattened, trace=2),
    ]
    assert [each.kind for each in Monitor().send(*spans)] == ["dispatch", "status"]
    monitor = Monitor(otel_evaluations=("quality",), otel_memory_operations=("update_memory",))
    actions = monitor.send(*spans)
    assert [each.verdict for each in actions if each.kind == "task"] == ["yellow", "reshape"]
    assert sum(each.kind == "memory_write" for each in actions) == 1
    assert monitor.states() == {"builder": "idle"}
