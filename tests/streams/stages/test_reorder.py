from random import Random

import pytest
from msgspec import msgpack

from fleetpulse.scorers.incidents.reports import IN_ORDER, CallReport
from fleetpulse.streams.stages.live_tenant import WaitingReports


@pytest.mark.parametrize("seed", range(20))
def test_senders_that_arrive_within_the_hold_come_out_whole_and_in_order(seed):
    rng, hold, buffer = Random(seed), 3, WaitingReports()
    sent, released = [], []
    for now in range(12):
        for agent in rng.sample("abc", 3):
            # Each sender is late by its own number of ticks, and writes in time order.
            tick = now + hold - "abc".index(agent)
            times = sorted(tick * 100 + rng.randrange(100) for _ in range(rng.randrange(300)))
            reports = [
                CallReport(time, "search", agent=agent, number=len(sent) + n)
                for n, time in enumerate(times)
            ]
            sent += reports
            buffer.add(reports, now + hold)
        buffer = msgpack.decode(msgpack.encode(buffer), type=WaitingReports)
        released += buffer.release(now, IN_ORDER)
        assert buffer.size == len(sent) - len(released) > 0
    released += buffer.release(10**6, IN_ORDER)
    assert released == sorted(sent, key=IN_ORDER)
    assert buffer == WaitingReports()
