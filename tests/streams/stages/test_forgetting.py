"""A forgotten agent leaves nothing behind, and nothing open."""

import gc
import sys
from dataclasses import replace

import pytest

from fleetpulse.schemas.actions import Dispatch, Heartbeat, Project, ToolCall
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.notify.conditions import concern_opened, resolved_ids
from fleetpulse.streams.stages.base import partition_of
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import T0
from tests.support.scrapes import local_state_of, scraped
from tests.support.stages import Driver


def crashing(agent, count=8, tenant="acme"):
    """With ids enough to fill pages, and a tool that fails."""
    who = {"time": T0, "tenant": tenant, "agent": agent}
    return [
        *(ToolCall(tool="sql", outcome="ok", id=f"ok-{n}", **who) for n in range(200)),
        *(ToolCall(tool="sql", outcome="error", **who) for _ in range(30)),
        *(Dispatch(outcome="errored", id=f"d-{n}", **who) for n in range(count)),
    ]


def stored(driver):
    driver.settle()
    driver.checkpoint()
    return b"".join(key + value for table in driver.tables for key, value in table.items())


@pytest.mark.parametrize("restarted", [False, True])
def test_its_name_is_in_no_key_value_card_or_series_and_the_others_are_untouched(restarted):
    driver = Driver(Settings(), T0)
    driver.send([*crashing("leaver"), *crashing("stayer")])
    assert b"leaver" in stored(driver)
    failing = {each.agent: each.id for each in driver.transitions("agent.failing")}
    driver = driver.restarted() if restarted else driver
    local_state, before = local_state_of(driver), driver.cards()["acme"]["agents"]["stayer"]
    assert "leaver" in scraped(local_state)

    driver.forget(Forget("acme", "leaver"))
    assert b"leaver" not in stored(driver)
    assert "leaver" not in scraped(local_state) + str(driver.restarted().cards())
    assert driver.cards()["acme"]["agents"]["stayer"] == before
    assert [each.resolves for each in driver.transitions("agent.succeeding")] == [failing["leaver"]]
    assert [each.agent for each in driver.transitions("agent.forgotten")] == ["leaver"]


def test_a_name_that_returns_starts_anew_and_its_ids_count_again():
    driver = Driver(Settings(max_agents=1), T0)
    driver.send(crashing("a", count=3))
    driver.forget(Forget("acme", "a"))
    driver.send(crashing("a", count=2))
    driver.settle()
    card = driver.restarted().cards()["acme"]
    assert (card["agents"]["a"]["calibration"]["total"], card["dispatches"]["total"]) == (2, 2)
    assert card["tools"]["sql"]["calls"] == 460, "its reports are numbered from 0 again"
    assert driver.dead_letters() == []


@pytest.mark.parametrize("seed", range(3))
def test_forgetting_a_tenant_resolves_all_that_was_open_and_empties_the_changelogs(seed):
    driver = Driver(Settings(), T0)
    history = simulate(seed=seed, end_ms=T0, tenants=1, per_day=4)
    tenant = history[0].tenant
    driver.send([*history, Project(time=T0, tenant=tenant)])
    driver.send([action for n in range(30) for action in crashing(f"crasher-{n}", tenant=tenant)])
    driver.send([Heartbeat(time=T0, tenant=tenant, agent=f"many-{n}") for n in range(450)])
    driver.move_to(T0 + HOUR_MS)
    driver.settle()
    driver.checkpoint()

    driver.forget(Forget(tenant))
    driver.settle()
    driver.checkpoint()
    assert [list(table) for table in driver.tables] == [[b'["flushed"]'], []]
    raised = driver.transitions()
    opened = {each.id: each.type for each in raised if concern_opened(each)}
    assert {"agent.dormant", "agent.failing", "tool.failing", "tenant.outage"} <= {*opened.values()}
    left = opened.keys() - {id for each in raised for id in resolved_ids(each)}
    assert {opened[id] for id in left} <= {"calibration.repeat_blocker"}, "which nothing resolves"
    assert len({each.id for each in raised}) == len(raised)


def test_an_agent_is_forgotten_so_long_after_its_last_action_arrived_as_in_a_file():
    settings = Settings(overrides=({"agent": "run-*", "forget_after_days": 2},))
    actions = [Heartbeat(time=T0, agent=name) for name in ("run-1", "steady")]
    driver = Driver(settings, T0)
    driver.send([*actions, Heartbeat(time=T0 - 50 * DAY_MS, agent="run-imported")])
    driver.move_to(T0 + 2 * DAY_MS - 1)
    assert len(driver.agents.agents) == 3
    driver = driver.restarted()
    driver.move_to(T0 + 2 * DAY_MS)
    assert list(driver.cards()["default"]["agents"]) == ["steady"]

    def events(transitions):
        return [(e.type, e.time, e.id) for e in transitions if e.agent == "run-1"][-2:]

    replayed = replay(actions, settings, at=T0 + 3 * DAY_MS)
    assert list(replayed.tenants["default"]["agents"]) == ["steady"]
    assert events(driver.transitions()) == events(replayed.transitions)
    assert [type for type, *_ in events(driver.transitions())] == [
        "agent.resumed",
        "agent.forgotten",
    ]


def test_nothing_is_forgotten_by_default_and_state_stored_so_is_once_that_is_set():
    driver = Driver(Settings(), T0)
    driver.send([Dispatch(time=T0, agent="a", outcome="clean")])
    driver.move_to(T0 + 5000 * DAY_MS)
    driver.checkpoint()
    assert len(driver.agents.agents) == 1
    settings = replace(driver.context.settings, forget_after_days=30)
    driver = Driver(settings, driver.now, driver.tables, driver.offsets)
    driver.move_to(driver.now + MINUTE_MS)
    assert driver.cards()["default"]["agents"] == {}


def test_names_made_per_run_leave_memory_and_the_changelogs_flat():
    """`tests.churn` does this with a million."""
    driver, sizes = Driver(Settings(forget_after_days=3), T0), {}
    for day in range(1, 41):
        runs = [{"time": driver.now, "agent": f"run-{day}-{n}", "id": "1"} for n in range(100)]
        driver.send([Dispatch(outcome="clean", **each) for each in runs])
        driver.move_to(T0 + day * DAY_MS)
        driver.outputs.clear()
        if day in (20, 40):
            size = len(stored(driver))
            partition_of.cache_clear()
            gc.collect()
            sizes[day] = size, sys.getallocatedblocks()
    assert sizes[40][0] < 1.02 * sizes[20][0]
    assert sizes[40][1] - sizes[20][1] < 1000, "2,000 names have come and gone"


def test_forgotten_agents_do_not_dilute_an_outage_and_forgetting_them_raises_none():
    driver = Driver(Settings(), T0)
    sound = [Dispatch(time=T0, tenant="acme", agent=f"old-{n}", outcome="clean") for n in range(9)]
    driver.send([*sound, *(each for name in "xyz" for each in crashing(name))])
    for each in sound:
        driver.forget(Forget("acme", each.agent))
    driver.settle()
    outage = driver.cards()["acme"]["outage"]
    assert (outage["open"], outage["failing"], outage["ran"]) == (False, 3, 3)

    driver.send(crashing("d"))
    driver.settle()
    assert len(driver.transitions("tenant.outage")) == 1


def test_an_outage_outlasts_one_forgotten_agent_however_late_and_ends_with_the_rest():
    driver = Driver(Settings(silence_seconds=0), T0)
    driver.send([each for name in "wxyz" for each in crashing(name)])
    driver.settle()
    driver.move_to(T0 + 2 * HOUR_MS)
    for name, failing in (("w", 3), ("x", 2), ("y", 1)):
        assert driver.transitions("tenant.recovered") == []
        driver.forget(Forget("acme", name))
        driver.settle()
        assert driver.cards()["acme"]["outage"]["failing"] == failing
    [outage], [ended] = driver.transitions("tenant.outage"), driver.transitions("tenant.recovered")
    assert ended.resolves == outage.id and ended.time >= T0 + 2 * HOUR_MS
