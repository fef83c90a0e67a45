import pickle

import pytest

from fleetpulse.schemas.actions import Need, Task
from fleetpulse.schemas.refusal import MAX_REASON_CHARS, Refused
from fleetpulse.schemas.validation import action_from_mapping, clean_name, typo_hints
from tests.schemas.samples import NOW

TASK = {"kind": "task", "time": NOW, "agent": "builder", "verdict": "green"}
BELIEF = {"kind": "belief_update", "prior": 0, "observation": 1, "posterior": 1}


def test_a_loosely_written_action():
    loose = {"kind": " Task", "id": 81, "tenant": None, "agent": " cafe\u0301 ", "session": ""}
    loose |= {"verdict": "GREEN", "iterations": 3.0, "p0_blocks": "2", "colour": "red"}
    assert action_from_mapping(loose, arrival_ms=NOW, tenant="acme") == Task(
        id="81", time=NOW, tenant="acme", agent="café", verdict="green", iterations=3, p0_blocks=2
    )


@pytest.mark.parametrize(
    ("change", "field", "expected"),
    [
        ({"id": ""}, "id", None),
        ({"id": 81.0}, "id", "81"),
        ({"kind": "memory_write", "flagged": "False"}, "flagged", False),
        ({"kind": "prediction", "predicted": True, "observed": "false"}, "observed", 0.0),
        ({"kind": "signals", "signals": {"No_CI": True, "old": None}}, "signals", {"no_ci": 1.0}),
        ({"kind": "profile", "dominant_phases": ["GENESIS"]}, "dominant_phases", ["genesis"]),
        ({"kind": "dispatch", "outcome": "clean", "task": "cut \ud83d"}, "task", "cut \ufffd"),
    ],
)
def test_forgiven(change, field, expected):
    assert repr(getattr(action_from_mapping(TASK | change), field)) == repr(expected)


def test_a_tenant_kind_ignores_even_a_bad_agent():
    data = {"kind": "need", "time": NOW, "task_type": "review", "agent": [1]}
    assert action_from_mapping(data) == Need(time=NOW, task_type="review")


@pytest.mark.parametrize(
    ("change", "code", "says"),
    [
        ({"kind": None}, "missing_field", "kind is missing"),
        ({"kind": "dispach"}, "invalid_value", "did you mean 'dispatch'?"),
        ({"time": None}, "missing_field", "time is missing"),
        ({"time": "soon"}, "invalid_value", "time 'soon' is not a time"),
        ({"agent": "  "}, "missing_field", "agent is missing"),
        ({"agent": "x" * 201}, "name_too_long", "agent has 201 characters"),
        ({"agent": "a\ud800"}, "invalid_value", "agent must be valid Unicode"),
        ({"id": "a\ud800"}, "invalid_value", "id must be valid Unicode"),
        ({"verdict": "g\n" * 9999}, "invalid_value", "one of blocked, green, reshape, yellow"),
        ({"iterations": 0}, "invalid_value", "iterations must be a whole number from 1"),
        ({"iterations": 1.5}, "invalid_value", "not 1.5"),
        ({"iterations": True}, "invalid_value", "not True"),
        ({"iterations": 10**5000}, "invalid_value", "not a huge number"),
        ({"kind": "decision", "score": float("nan")}, "invalid_value", "from -1 to 1, not nan"),
        ({"kind": "uqs", "score": "1e101"}, "invalid_value", "score must be"),
        ({"kind": "chain", "success": 2}, "invalid_value", "true or false"),
        ({"kind": "receipt", "faults": ["gap", "x"]}, "invalid_value", "faults[1]"),
        ({"kind": "signals", "signals": {"no_test": 1}}, "invalid_value", "mean 'no_tests'?"),
        ({"kind": "maturity", "family": "f", "scores": {"intent": 1}}, "missing_field", "context"),
        (BELIEF | {"model_uncertainty": 0, "observation_uncertainty": 0}, "invalid_value", "both"),
    ],
)
def test_refused(change, code, says):
    with pytest.raises(Refused) as caught:
        action_from_mapping(TASK | change)
    reason = str(caught.value)
    assert caught.value.code == code
    assert says in reason
    assert reason.isprintable() and len(reason) <= MAX_REASON_CHARS


def test_ten_minutes_ahead_is_the_limit():
    assert action_from_mapping(TASK, arrival_ms=NOW - 600_000).time == NOW
    with pytest.raises(Refused) as caught:
        action_from_mapping(TASK, arrival_ms=NOW - 600_001)
    assert caught.value.code == "future_time"


def test_a_missing_field_points_at_its_typo():
    with pytest.raises(Refused, match="agent is missing; is 'agnet' a typo"):
        action_from_mapping({"kind": "heartbeat", "time": NOW, "agnet": "builder"})


@pytest.mark.parametrize("typo", ["iteratons", "iterationss", "itreations", "Iterations"])
def test_a_typo_earns_a_hint(typo):
    assert typo_hints(TASK | {typo: 2}) == [
        f"unknown field {typo!r} is ignored; did you mean 'iterations'?"
    ]


def test_other_unknown_fields_earn_none():
    assert typo_hints(TASK | {"pid": 1, "agents": [], "trace_id": "t", "outcom": "x", 5: 1}) == []


def test_clean_name():
    assert clean_name("\u00a0Cafe\u0301\ud800 ") == "Café\ufffd"


def test_a_refusal_crosses_processes():
    copy = pickle.loads(pickle.dumps(Refused("over_cap", "too many agents")))
    assert (copy.code, str(copy)) == ("over_cap", "too many agents")
