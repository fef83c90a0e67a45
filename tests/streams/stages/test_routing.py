"""A record's key is only a hint of whose action it holds."""

from itertools import pairwise
from random import Random

import pytest

from fleetpulse.schemas.actions import Decision, Heartbeat
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.interface import RetryLater
from fleetpulse.streams.stages import agents
from fleetpulse.streams.stages.routing import RECORDS_A_STEP
from fleetpulse.streams.stages.schema_lookup import SchemaPending
from tests.support.actions import T0
from tests.support.stages import Driver, Record

NAMES = [("t", "a"), ("t", "b"), ("u", "a"), ("t/a", "b"), ("t", "a/b")]  # The last share a key.


def decisions(rng, count):
    names = [rng.choice(NAMES) for _ in range(count)]
    return [
        Decision(time=T0 - count + n, tenant=tenant, agent=agent, score=rng.uniform(-1, 1))
        for n, (tenant, agent) in enumerate(names)
    ]


@pytest.mark.parametrize("strays", [0, 0.01, 0.2])
@pytest.mark.parametrize("seed", range(3))
def test_actions_under_other_agents_keys_are_scored_as_their_own(seed, strays):
    rng, plain, keyed = Random(seed), Driver(Settings(), T0), Driver(Settings(), T0)
    actions = decisions(rng, 3000)
    plain.send(actions)
    keys = [action_key(rng.choice(actions) if rng.random() < strays else each) for each in actions]
    records = [Record(n, T0, keys[n], encode_action(each)) for n, each in enumerate(actions)]
    for start, stop in pairwise([0, 50, 150, 400, 3000]):
        keyed.agents.apply(records[start:stop], T0, T0)
    keyed.send([])
    assert keyed.cards() == plain.cards()
    assert keyed.transitions() == plain.transitions() != []


def test_nothing_is_scored_past_a_record_that_waits_for_its_schema(monkeypatch):
    plain, waiting = Driver(Settings(), T0), Driver(Settings(), T0)
    actions = decisions(Random(0), 300)
    plain.send(actions)
    records = [Record(n, T0, action_key(a), encode_action(a)) for n, a in enumerate(actions)]
    waiting.agents.apply(records[:100], T0, T0)

    def pending(schema_id):
        raise SchemaPending

    monkeypatch.setattr(waiting.agents._context, "decoder", ActionDecoder(pending))
    framed = Record(200, T0, records[200].key, encode_action(actions[200], "confluent", 7))
    with pytest.raises(RetryLater) as retry:
        waiting.agents.apply([*records[100:200], framed, *records[201:]], T0, T0)
    assert retry.value.offset == 200
    assert max(agent.offset for agent in waiting.agents.agents.values()) == 199
    waiting.agents.apply(records[200:], T0, T0)
    waiting.send([])
    assert waiting.cards() == plain.cards()


def test_an_action_that_fails_in_the_step_is_the_one_in_the_dead_letter(monkeypatch):
    driver, actions = Driver(Settings(), T0), decisions(Random(0), 50)
    step = agents.step
    monkeypatch.setattr(
        agents, "step", lambda state, a, *rest: 1 / 0 if a == actions[31] else step(state, a, *rest)
    )
    # Transaction markers leave gaps between offsets.
    records = [
        Record(3 * n, T0 - n, action_key(a), encode_action(a)) for n, a in enumerate(actions)
    ]
    driver.agents.apply(records, T0, T0)
    driver.send([])
    assert [(each.offset, each.time, each.value) for each in driver.dead_letters()] == [
        (93, T0 - 31, records[31].value)
    ]


@pytest.mark.parametrize("agents_", [1, 4000], ids=["one agent", "each its own"])
def test_a_large_batch_is_scored_in_short_steps(agents_):
    driver = Driver(Settings(), T0)
    actions = [Heartbeat(time=T0, agent=str(n % agents_)) for n in range(8000)]
    records = [Record(n, T0, action_key(a), encode_action(a)) for n, a in enumerate(actions)]
    counts, scored = driver.agents._context.counters.actions, [0]
    for half in (records[:4000], records[4000:]):
        scored += [counts[Heartbeat] for _ in driver.agents.apply_in_steps(half, T0, T0)]
        scored.append(counts[Heartbeat])
    assert scored[-1] == 8000
    assert max(after - before for before, after in pairwise(scored)) <= RECORDS_A_STEP
