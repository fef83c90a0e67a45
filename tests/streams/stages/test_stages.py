"""The stages' own logic, with a clock that is moved by hand."""

from random import Random

import pytest

from fleetpulse.schemas.actions import Heartbeat, Project, Task
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS, format_time
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.parity import score_differences
from tests.support.stages import Driver

NOON = 20_000 * DAY_MS + DAY_MS // 2


def failing(agent, time):
    return [Task(time=time, agent=agent, verdict="blocked")] * 10


@pytest.mark.parametrize("seed", range(2))
def test_restarts_at_any_point_change_no_score(seed):
    actions = simulate(seed=seed, end_ms=NOON - DAY_MS, per_day=3, tenants=2)
    driver, rng, start = Driver(Settings(), NOON), Random(seed), 0
    while start < len(actions):
        end = start + rng.randrange(2000)
        driver.send(actions[start:end])
        driver, start = driver.restarted(), end
    driver.move_to(NOON + 20 * MINUTE_MS)
    scorecard = {"at": format_time(driver.now), "tenants": driver.cards()}
    assert score_differences(scorecard, actions, Settings()) == []


def test_the_transitions_of_one_batch_keep_the_order_of_their_actions():
    driver = Driver(Settings(), NOON)
    driver.send([Heartbeat(time=NOON, agent="a"), *failing("b", NOON), *failing("a", NOON)])
    assert [each.agent for each in driver.transitions("w.low")] == ["b", "a"]


def test_a_tenant_is_judged_at_the_end_of_the_minute():
    driver = Driver(Settings(), NOON)
    driver.send(failing("a", NOON))
    driver.move_to(NOON + MINUTE_MS - 1)
    assert [each.agent for each in driver.transitions("w.low")] == ["a"]
    driver.move_to(NOON + MINUTE_MS)
    assert [each.agent for each in driver.transitions("w.low")] == ["a", None]


def test_a_tenant_is_not_judged_on_half_an_import():
    driver = Driver(Settings(), NOON)
    driver.send(failing("a", NOON - 2 * DAY_MS))
    driver.move_to(NOON + 10 * MINUTE_MS)
    driver.send([Task(time=NOON - DAY_MS, agent="a", verdict="green")] * 40)
    driver.move_to(NOON + 60 * MINUTE_MS)
    assert [each.agent for each in driver.transitions("w.low")] == ["a"]


def test_an_import_that_never_ends_does_not_keep_a_tenant_from_being_judged():
    driver = Driver(Settings(), NOON)
    for minutes in range(0, 80, 10):
        driver.move_to(NOON + minutes * MINUTE_MS)
        driver.send(failing("a", NOON - DAY_MS))
    assert None in [each.agent for each in driver.transitions("w.low")]


def test_a_day_ends_once_and_an_import_reopens_none():
    driver = Driver(Settings(), NOON)
    driver.send([Task(time=NOON - 60 * DAY_MS, agent="a", verdict="green")])
    driver.move_to(NOON + DAY_MS // 2 - 1)
    assert driver.transitions("relevance.unused") == []
    driver.move_to(NOON + DAY_MS)
    assert [each.time for each in driver.transitions("relevance.unused")] == [NOON + DAY_MS // 2]
    driver = driver.restarted()
    driver.move_to(NOON + 3 * DAY_MS)
    assert driver.transitions("relevance.unused") == []


def test_a_shorter_limit_applies_to_stored_agents():
    driver = Driver(Settings(), NOON)
    driver.send([Heartbeat(time=NOON, agent="a")])
    driver.move_to(NOON + 2 * MINUTE_MS)
    driver.checkpoint()
    driver = Driver(Settings(silence_seconds=180), driver.now, driver.tables, driver.offsets)
    driver.move_to(NOON + 3 * MINUTE_MS)
    assert [each.value for each in driver.transitions("agent.dormant")] == [180]


def test_what_is_over_a_cap_becomes_a_dead_letter():
    driver = Driver(Settings(max_tenants=1, max_agents=2), NOON)
    driver.send([Heartbeat(time=NOON, agent=name) for name in "abca"])
    driver.send([Heartbeat(time=NOON, tenant="x", agent="a"), Project(time=NOON, tenant="y")])
    assert [(each.code, each.offset) for each in driver.dead_letters()] == [
        ("over_cap", offset) for offset in (2, 4, 5)
    ]
    assert {name: list(card["agents"]) for name, card in driver.cards().items()} == {
        "default": ["a", "b"]
    }
