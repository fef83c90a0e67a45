"""Agents are decoded only when they are needed, and nobody can tell."""

import gc
import weakref
from random import Random

import pytest

from fleetpulse.schemas.actions import Dispatch, Heartbeat
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS
from fleetpulse.streams.stages.packed_agent import PackedAgent
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import T0
from tests.support.scrapes import local_state_of, scraped, series
from tests.support.stages import Driver


def packed(driver):
    return {name for (_, name), each in driver.agents.agents.items() if type(each) is PackedAgent}


def test_an_idle_agent_is_packed_once_it_is_stored_and_still_knows_its_ids():
    driver = Driver(Settings(), T0)
    runs = [Dispatch(time=T0, agent="idle", outcome="clean", id=str(n)) for n in range(300)]
    driver.send([*runs, *(Heartbeat(time=T0, agent="idle", id=f"h{n}") for n in range(700))])
    driver.move_to(T0 + 3 * MINUTE_MS)
    assert packed(driver) == set()
    driver.checkpoint()
    driver.send([Heartbeat(time=driver.now, agent="busy")])
    driver.checkpoint()
    driver.move_to(T0 + 4 * MINUTE_MS)
    assert packed(driver) == {"idle"}
    for each in (driver.restarted(), driver):
        each.send([runs[0], runs[-1], Heartbeat(time=T0, agent="idle", id="h5")])
        assert each.context.counters.duplicates == 3


def test_a_restore_sends_only_the_summaries_that_were_not_sent_unless_the_settings_differ():
    driver = Driver(Settings(), T0)
    driver.send([Heartbeat(time=T0, agent=name) for name in "abc"])
    driver.agents.apply(driver.records([Heartbeat(time=T0, agent="b")]), T0, T0)  # and no flush
    again = driver.restarted()
    assert (sum(again.agents.flush()), packed(again)) == (1, {"a", "b", "c"})
    assert sum(again.restarted().agents.flush()) == 0
    assert sum(Driver(Settings(w_low=0.4), T0, again.tables).agents.flush()) == 3


def test_all_of_a_large_packed_fleet_falls_dormant():
    driver = Driver(Settings(), T0)
    driver.send([Heartbeat(time=T0, agent=f"a{n}") for n in range(500)])
    driver = driver.restarted()
    driver.move_to(T0 + HOUR_MS)
    assert len({each.agent for each in driver.transitions("agent.dormant")}) == 500


@pytest.mark.parametrize("seed", range(3))
def test_cards_series_and_transitions_are_those_of_a_fleet_that_was_never_packed(seed):
    rng, actions = Random(seed), simulate(seed=seed, end_ms=T0, tenants=2, per_day=2)
    plain, packing, raised = Driver(Settings(), T0), Driver(Settings(), T0), []
    cuts = sorted(rng.sample(range(len(actions)), 6))
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        for driver in (plain, packing):
            driver.send(actions[start:end])
            driver.move_to(driver.now + 5 * MINUTE_MS)
        packing.checkpoint()
        if rng.random() < 0.5:
            raised += packing.transitions()
            packing = packing.restarted()
        for driver in (plain, packing):
            driver.move_to(driver.now + MINUTE_MS)
    assert packed(packing) and not packed(plain)
    assert packing.cards() == plain.cards()
    assert {each.id for each in raised + packing.transitions()} == {
        e.id for e in plain.transitions()
    }
    ours, theirs = (series(scraped(local_state_of(each))) for each in (packing, plain))
    assert [k for k in theirs if k[0].startswith("agent_") and ours.get(k) != theirs[k]] == []


def test_a_partition_that_is_closed_is_freed_without_the_cycle_collector():
    driver = Driver(Settings(), T0)
    driver.send([Heartbeat(time=T0, agent="a")])
    held = [weakref.ref(each) for each in (driver.agents, driver.tenants)]
    driver.agents.close()
    driver.tenants.close()
    gc.disable()
    try:
        del driver
        assert [each() for each in held] == [None, None]
    finally:
        gc.enable()
