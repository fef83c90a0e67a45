"""The stages raise the incidents that files do, however their input is cut, jumbled or repeated."""

from copy import deepcopy
from itertools import groupby
from random import Random

import pytest
from msgspec import structs

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS, format_time
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.stages import agents, feed, tenants
from tests.support.actions import T0, act
from tests.support.parity import score_differences
from tests.support.runs import INCIDENTS, call, end, incidents, runs, troubled_fleet
from tests.support.stages import Driver

NOW = T0 + 4 * HOUR_MS
SETTINGS = Settings()


def comparable(transitions):
    found = [structs.replace(each, emitted=None) for each in incidents(transitions)]
    return sorted(found, key=lambda each: each.id)


def assert_as_in_files(driver, actions, transitions):
    expected = comparable(replay(actions, SETTINGS, at=driver.now).transitions)
    assert comparable(transitions) == expected
    assert {each.type for each in expected} >= set(INCIDENTS)
    scorecard = {"at": format_time(driver.now), "tenants": driver.cards()}
    assert score_differences(scorecard, actions, SETTINGS) == []


@pytest.mark.parametrize("seed", range(3))
def test_an_import_in_any_batches_with_restarts_between(seed):
    actions, rng, raised = troubled_fleet(seed=seed), Random(seed), []
    driver, start = Driver(SETTINGS, NOW), 0
    while start < len(actions):
        stop = start + rng.randrange(3000)
        driver.send(actions[start:stop])
        driver.move_to(driver.now + rng.choice((100, 3000)))
        raised += driver.transitions()
        driver, start = driver.restarted(), stop
    driver.settle()
    assert_as_in_files(driver, actions, raised + driver.transitions())


def test_traces_that_overtake_each_other_are_put_back_in_order():
    actions, rng = troubled_fleet(), Random(1)
    driver = Driver(SETTINGS, NOW)
    for _, export in groupby(actions, lambda each: each.time // (15 * MINUTE_MS)):
        export = list(export)
        driver.send(each for each in export if each.kind == "profile" and each.time == T0)
        partitions = [
            [each for each in export if each.run and ord(each.run[-1]) % 3 == n] for n in range(3)
        ]
        for partition in rng.sample(partitions, 3):
            driver.send(partition, feed.TRACED)
        driver.move_to(driver.now + 1000)
        driver.send(each for each in export if each.kind == "profile" and each.time > T0)
    driver.settle()
    found, expected = (
        [(each.id, each.resolves) for each in comparable(side)]
        for side in (driver.transitions(), replay(actions, SETTINGS).transitions)
    )
    assert found == expected


def test_what_waits_survives_a_restart_and_holds_off_dormancy():
    driver = Driver(Settings(silence_seconds=5, grace_seconds=0), T0)
    driver.send([call("a", T0)])
    driver.now = T0 + 6000
    driver.send([end("a", T0 + 4000)], feed.TRACED)
    driver = driver.restarted()
    driver.move_to(T0 + 6500)
    driver.settle()
    assert driver.transitions() == []
    assert driver.cards()["acme"]["agents"]["builder"]["runs"]["clean"] == 1


def test_reports_that_a_replay_sends_again_count_once():
    driver = Driver(SETTINGS, NOW)
    driver.send(runs(10))
    driver.checkpoint()
    checkpoint, offset = deepcopy(driver.tables[0]), driver.offsets[0]
    more = runs(15, T0 + HOUR_MS)
    driver.send(more[:30])
    driver.checkpoint()
    # The agent stage dies, with its outputs committed and its state not.
    after = Driver(SETTINGS, NOW, (checkpoint, driver.tables[1]), (offset, driver.offsets[1]))
    after.send(more)
    after.settle()
    tenant = after.cards()["acme"]
    assert (tenant["tools"]["search"]["calls"], tenant["outage"]["ran"]) == (25, 1)


def test_a_stalled_watermark_loses_nothing_and_holds_no_more_than_the_caps(monkeypatch):
    monkeypatch.setattr(agents, "_MAX_WAITING", 2000)
    monkeypatch.setattr(tenants, "_MAX_WAITING_REPORTS", 2000)
    driver = Driver(SETTINGS, T0)
    for batch in range(6):
        driver.now += 1
        calls = [act("tool_call", T0 + batch, tool="search", outcome="ok")] * 1500
        driver.send(calls, feed.TRACED)
    assert driver.agents.agents["acme", "builder"].waiting.size <= 2000
    assert driver.tenants.tenants["acme"].reports.size <= 2000
    driver.settle()
    assert driver.cards()["acme"]["tools"]["search"]["calls"] == 9000
    assert not driver.context.counters.overflow
