"""State is stored as MessagePack, and a worker may stop and reload it after any action."""

from typing import TypeVar

import pytest
from msgspec import msgpack

from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant import Tenant
from fleetpulse.scorers.tenant.summary import summarise
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import DEFAULTS, T0, Driver, random_actions

T = TypeVar("T")


def reloaded(value: T) -> T:
    return msgpack.decode(msgpack.encode(value), type=type(value))


@pytest.mark.parametrize("seed", range(6))
def test_an_agent_reloaded_after_every_action_behaves_the_same(seed: int) -> None:
    kept, stored = Driver(), Driver()
    for action in random_actions(seed, 300, late=0.1):
        action.session = f"s{action.time % 13}"
        stored.state = reloaded(stored.state)
        assert stored.send(action).card() == kept.send(action).card()
    assert stored.events == kept.events != []


def test_a_tenant_reloaded_after_every_action_behaves_the_same() -> None:
    kept, stored = Fleet(DEFAULTS), Fleet(DEFAULTS)
    for action in simulate(seed=1, end_ms=T0, days=50, agents=3, per_day=3):
        kept.apply(action)
        stored.apply(action)
        old = stored.tenants["acme"]
        new = stored.tenants["acme"] = Tenant(reloaded(old.state), DEFAULTS)
        for member in old.members.values():
            new.restore(reloaded(member))
    assert stored.transitions == kept.transitions
    assert {"relevance.changed", "lifecycle.transition"} <= {t.type for t in kept.transitions}
    assert stored.scorecard(View(T0, DEFAULTS)) == kept.scorecard(View(T0, DEFAULTS))


def test_later_actions_leave_a_summary_as_it_was() -> None:
    actions = list(random_actions(1, 200))
    driver = Driver(*actions[:100])
    summary = summarise(driver.state, View(driver.now, DEFAULTS))
    before = msgpack.encode(summary)
    driver.send(*actions[100:])
    assert msgpack.encode(summary) == before
