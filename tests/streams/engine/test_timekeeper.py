"""A commit's timestamp may be as old as the commit."""

import pytest

from fleetpulse.schemas.times import MINUTE_MS
from fleetpulse.streams.clock import Clock
from fleetpulse.streams.engine.timekeeper import Timekeeper
from tests.support.actions import T0


class Machine:
    def __init__(self, error_ms, after_outage=False):
        self.elapsed_ms = 0
        self.clock = Clock(
            lambda: (T0 + self.elapsed_ms + error_ms) * 10**6, lambda: self.elapsed_ms * 10**6
        )
        self.keeper = Timekeeper(self.clock, after_outage)

    @property
    def error_ms(self):
        return self.clock.now_ms() - T0 - self.elapsed_ms

    def commit(self, took_ms, partitions=8):
        """The broker stamps it at once, and the answer is what takes the time."""
        timestamp, began_at = T0 + self.elapsed_ms, self.clock.seconds()
        for _ in range(took_ms // 100):
            self.elapsed_ms += 100
            self.keeper.trusted()
        for _ in range(partitions):
            self.keeper.on_commit(timestamp, began_at)


@pytest.mark.parametrize("error_ms", [0, -15_000, 35 * MINUTE_MS])
def test_a_stalled_commit_neither_sets_a_clock_nor_confirms_it(error_ms):
    machine = Machine(error_ms)
    machine.commit(15_000)
    assert not machine.keeper.trusted()
    machine.commit(0)
    assert machine.keeper.trusted() and machine.error_ms == 0


@pytest.mark.parametrize(("error_ms", "rough_ms"), [(0, 0), (35 * MINUTE_MS, -3000)])
def test_slow_commits_set_it_roughly_and_once_and_a_quick_one_mends_that(error_ms, rough_ms):
    machine = Machine(error_ms)
    for _ in range(4):
        machine.commit(3000)
    assert machine.keeper.trusted() and machine.error_ms == rough_ms
    since = machine.keeper.uptime.since
    for took_ms in (1600, 4000, 2000):
        machine.commit(took_ms)
    assert (machine.error_ms, machine.keeper.uptime.since) == (rough_ms, since)
    machine.commit(0)
    assert machine.error_ms == 0


@pytest.mark.parametrize(("stall_ms", "outages"), [(100, 1), (3500, 0), (7000, 0)])
def test_a_request_that_a_stall_times_out_says_nothing_of_kafka(stall_ms, outages):
    machine = Machine(0)
    keeper = machine.keeper

    def time_out(step_ms):
        asked_at = machine.clock.seconds()
        while machine.clock.seconds() < asked_at + 3:
            machine.elapsed_ms += step_ms
            keeper.trusted()
        keeper.on_no_reply(asked_at)

    machine.commit(100)
    keeper.on_reply()
    time_out(stall_ms)
    assert len(keeper.uptime.outages) == outages
    time_out(100)
    assert len(keeper.uptime.outages) == 1


@pytest.mark.parametrize("error_ms", [0, -35 * MINUTE_MS, 35 * MINUTE_MS])
@pytest.mark.parametrize("watched_ms", [-MINUTE_MS, 2000])
def test_an_outage_before_the_start_is_dated_only_by_a_partition_that_nobody_has_watched_since(
    error_ms, watched_ms
):
    machine = Machine(error_ms, after_outage=True)
    machine.keeper.on_reply()
    machine.elapsed_ms += 3000
    machine.keeper.on_restore(T0 + watched_ms)
    machine.commit(0)
    assert list(machine.keeper.uptime.outages) == [(T0 - MINUTE_MS, T0)] * (watched_ms < 0)
