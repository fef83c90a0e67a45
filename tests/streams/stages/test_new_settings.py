"""Stored agents are judged by new settings, though they do not act."""

import pytest

from fleetpulse.schemas.actions import Heartbeat, Profile
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS
from tests.support.actions import T0, tasks
from tests.support.stages import Driver

W_EVENTS = "w.low", "w.recovered", "w.cleared", "w.governance"
LENIENT = {"w_low": 0.01, "w_recovered": 0.02}


def with_new(driver, **settings):
    driver.checkpoint()
    return Driver(Settings(**settings), driver.now, driver.tables, driver.offsets)


def after(driver, minutes):
    for _ in range(minutes):
        driver.send([])
        driver.move_to(driver.now + MINUTE_MS)
    return driver


def blocked(**settings):
    driver = Driver(Settings(**settings), T0)
    driver.send(tasks("blocked", 12))
    return after(driver, 3)


@pytest.mark.parametrize(
    "settings", [LENIENT, {"w_low": 0.01}, {"overrides": ({"tenant": "*", **LENIENT},)}]
)
def test_a_lower_threshold_closes_the_episodes_of_an_agent_and_its_tenant_once(settings):
    before = blocked()
    driver = after(with_new(before, **settings), 5)

    closed = driver.transitions(*W_EVENTS)
    assert [(e.type, e.resolves) for e in closed] == [
        ("w.cleared", each.id) for each in before.transitions("w.low")
    ]
    assert len(closed) == 2 and all("thresholds have changed" in e.summary for e in closed)
    assert after(driver.restarted(), 5).transitions(*W_EVENTS) == []


def test_a_higher_threshold_opens_one_at_the_change_even_if_the_worker_is_killed_first():
    before = blocked(**LENIENT)
    assert before.transitions(*W_EVENTS) == []
    killed = with_new(before)
    killed.send([])
    driver = after(killed.restarted(), 5)
    own, tenants = driver.transitions(*W_EVENTS)
    assert (own.type, own.time, tenants.type, tenants.agent) == (
        "w.low",
        before.now + MINUTE_MS,
        "w.low",
        None,
    )


def test_a_change_that_they_still_fit_raises_nothing():
    before = after(blocked(), 40)
    assert before.transitions("agent.dormant")
    assert after(with_new(before, w_low=0.4, silence_seconds=2000), 5).transitions() == []


@pytest.mark.parametrize(("limit", "later"), [(0, []), (7200, [T0 + 2 * HOUR_MS])])
def test_a_longer_limit_ends_a_dormancy_unless_the_agent_has_its_own(limit, later):
    before = Driver(Settings(), T0)
    before.send([Heartbeat(time=T0, agent=name) for name in ("a", "own")])
    before.send([Profile(time=T0, agent="own", silence_seconds=600)])
    _, dormant = after(before, 40).transitions("agent.dormant")

    driver = after(with_new(before, silence_seconds=limit), 100)
    assert [each.resolves for each in driver.transitions("agent.resumed")] == [dormant.id]
    assert [each.time for each in driver.transitions("agent.dormant")] == later


@pytest.mark.parametrize(("limit", "resumed"), [(1800, 0), (7200, 1)])
def test_so_it_does_for_one_whose_state_does_not_say_when_it_began(limit, resumed):
    """As in format 2."""
    before = Driver(Settings(), T0)
    before.send([Heartbeat(time=T0, agent="a")])
    before.move_to(T0 + 40 * MINUTE_MS)
    before.agents.agents["default", "a"].state.fired_at.clear()
    driver = after(with_new(before, silence_seconds=limit, w_low=0.4), 5)
    assert [each.type for each in driver.transitions()] == ["agent.resumed"] * resumed


def test_a_change_is_dated_when_the_worker_is_back_and_not_when_it_stopped():
    before = after(blocked(**LENIENT), 40)
    driver = with_new(before, silence_seconds=3600, w_governance_seconds=1800)
    driver.send([])
    driver.move_to(back := T0 + 2 * HOUR_MS)
    assert [(e.type, e.time) for e in driver.transitions() if e.agent] == [("w.low", back)]


def test_a_shorter_limit_dates_a_dormancy_at_the_change_so_that_it_is_no_import():
    before = Driver(Settings(silence_seconds=0), T0)
    before.send([Heartbeat(time=T0, agent="a")])
    before.move_to(T0 + 9 * HOUR_MS)
    [dormant] = after(with_new(before), 5).transitions()
    assert (dormant.type, dormant.time) == ("agent.dormant", before.now + MINUTE_MS)
