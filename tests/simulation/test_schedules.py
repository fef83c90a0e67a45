"""Seeded fault schedules are exact, and would not be with a bug in the commit path."""

import inspect
import textwrap
from collections import Counter

import pytest

from fleetpulse.streams.engine import committer, replicas, writer
from tests.simulation.schedule import run
from tests.simulation.world import FAULTS

# The method, its right text, the bug, and what that must be caught as.
BUGS = {
    "outputs are committed without the state that caused them": (
        (committer, "Committer", "commit"),
        "values, outbox.urgent = outbox.urgent, set()",
        "outbox.dirty |= outbox.urgent; values, outbox.urgent = set(), set()",
        "transitions doubled",
    ),
    "a checkpoint's offset is stored before its last value": (
        (committer, "Committer", "_write_checkpoint"),
        "del waiting[:_VALUES_A_STEP]",
        "del waiting[:_VALUES_A_STEP]; checkpoint.offset = offset",
        "scores that differ",
    ),
    "a forgotten agent's keys are not deleted": (
        (committer, "Committer", "_stage"),
        "[(key, None) for key in outbox.deleted]",
        "[]",
        "scores that differ",
    ),
    "a standby takes over before it has read its changelog to the end": (
        (replicas, "Replicas", "read_to"),
        "position < end:",
        "position < end and not self.is_warm(tp):",
        "transitions doubled",
    ),
    "a transaction is committed though one of its batches failed": (
        (writer, "Writer", "_commit"),
        "if isinstance(result, BaseException):",
        "if False:",
        "transitions lost",
    ),
}


def exact(seeds):
    outcomes = {seed: run(seed) for seed in seeds}
    assert {seed: each.wrong for seed, each in outcomes.items() if each.wrong} == {}
    return sum((each.facts for each in outcomes.values()), Counter())


def test_a_few_schedules_are_exact():
    facts = exact(range(10))
    assert all(
        facts[name] for name in (*FAULTS, "true dormancies", "dead letters", "agents forgotten")
    )


@pytest.mark.slow
def test_a_hundred_more_are():
    assert exact(range(10, 110))["schedules"] == 100


def test_a_takeover_long_after_an_outage_is_not_taken_for_part_of_it():
    assert exact([639])["schedules"] == 1


def test_a_seed_always_plays_out_the_same_way():
    assert run(3) == run(3) != run(5)


@pytest.mark.slow
@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_caught(name, monkeypatch):
    (module, owner, method), right, wrong, symptom = BUGS[name]
    source = textwrap.dedent(inspect.getsource(getattr(getattr(module, owner), method)))
    assert source.count(right) == 1
    planted = {}
    exec(source.replace(right, wrong), vars(module), planted)
    monkeypatch.setattr(getattr(module, owner), method, planted[method])
    assert any(symptom in run(seed).wrong for seed in range(50))
