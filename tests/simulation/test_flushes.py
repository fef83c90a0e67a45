"""A flush waits while more of the same agents' actions are on their way."""

import asyncio

import pytest

from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.streams.engine import partition
from tests.simulation.senders import Keyed
from tests.simulation.world import World


@pytest.fixture(autouse=True)
def few_records(monkeypatch):
    monkeypatch.setattr(partition, "_BURST_RECORDS", 2)
    monkeypatch.setattr(partition, "FAR_BEHIND", 10)


def first_flush(*counts, lag=0):
    """The seconds until the tenant stage is told. So many actions are sent, 3 s apart."""
    world = World(partitions=1)
    world.latency = lambda: 0.005

    async def main():
        sender, worker = Keyed(world), world.start()
        await asyncio.sleep(10)
        began, worker.machine.lag[0] = world.broker.now_ms(), lag
        for count in counts:
            for _ in range(count):
                sender.send(Heartbeat(time=sender.now_ms(), agent="busy"))
            await asyncio.sleep(3)
        await asyncio.sleep(10)
        return (world.broker.committed(world.topics.tenant_feed)[0].timestamp - began) / 1000

    return world.run(main())


def test_one_action_is_flushed_at_once_and_a_burst_a_second_later():
    assert first_flush(1) < 0.5 and 1 < first_flush(5) < 2


def test_a_partition_that_is_far_behind_flushes_once_it_has_caught_up():
    assert first_flush(1, 5, lag=5) < 6 and 8 < first_flush(1, 20, lag=5) < 10
