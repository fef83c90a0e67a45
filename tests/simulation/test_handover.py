"""Workers come and go, and neither actions nor deadlines wait for long."""

import asyncio

import pytest

from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.engine.arrivals import Arrivals
from tests.simulation.group import SESSION_SECONDS
from tests.simulation.senders import Keyed
from tests.simulation.world import World


def longest_wait(seed, disturb):
    """From a deadline to its transition, while an agent falls silent every half second."""
    world = World(seed, partitions=4, silence_seconds=20, grace_seconds=20)
    world.latency = lambda: 0.005
    sender = Keyed(world)

    async def fall_silent():
        for number in range(160):
            sender.send(Heartbeat(time=sender.now_ms(), agent=f"a{number}"))
            await asyncio.sleep(0.5)

    async def main():
        workers = [world.start(0), world.start(1)]
        await asyncio.sleep(30)
        await asyncio.gather(fall_silent(), disturb(world, workers))
        await asyncio.sleep(30)

    world.run(main())
    pages = world.transitions("agent.dormant")
    assert len(pages) == 160
    return max(each.emitted - each.time for each in pages) / SECOND_MS


@pytest.mark.parametrize("seed", range(3))
def test_a_rolling_restart_starts_no_grace(seed):
    async def restart(world, workers):
        await asyncio.sleep(25)
        for number, worker in enumerate(workers):
            worker.terminate()
            await asyncio.sleep(5)
            fresh = world.start(number)
            while not (fresh.engine and fresh.engine.ready):
                await asyncio.sleep(0.1)
            assert len(fresh.engine.whole) == 2

    # The simulated standbys lag by up to 3 s.
    assert longest_wait(seed, restart) < 5


@pytest.mark.parametrize("seed", range(3))
def test_a_worker_that_stops_scores_its_last_partition_while_its_first_moves(seed):
    async def stop(world, workers):
        await asyncio.sleep(30)
        leaving, staying = (worker.engine for worker in workers)
        workers[0].terminate()
        seen = []
        for _ in range(1000):
            seen.append((len(leaving._tasks.running()), len(staying._tasks.held)))
            await asyncio.sleep(0.01)
        assert (3, 9) in seen  # of three stages each
        assert len(staying.whole) == 4

    assert longest_wait(seed, stop) < 5


@pytest.mark.parametrize("seed", range(3))
def test_after_a_kill_the_survivor_keeps_its_partitions_and_takes_the_rest(seed):
    async def kill(world, workers):
        await asyncio.sleep(30)
        kept = dict(workers[1].engine.partitions)
        workers[0].kill()
        await asyncio.sleep(15)
        held = workers[1].engine.partitions
        assert len(held) == 2 * len(kept) and all(held[tp] is kept[tp] for tp in kept)

    assert longest_wait(seed, kill) < SESSION_SECONDS + 5


def test_an_agent_that_last_acted_during_a_failover_falls_dormant_on_time():
    async def kill(world, workers):
        await asyncio.sleep(10)  # It is over before the first deadline.
        workers[0].kill()

    assert longest_wait(0, kill) < 2


@pytest.mark.parametrize("seed", range(3))
def test_a_partition_is_replaying_until_it_is_as_far_as_its_last_owner(seed):
    async def kill(world, workers):
        await asyncio.sleep(40)
        shown = {tp: part.position for tp, part in workers[0].engine.partitions.items()}
        workers[0].kill()
        seen = set()
        for _ in range(15_000):
            held = workers[1].engine.partitions
            seen |= {(p.position < shown.get(tp, 0), p.replaying) for tp, p in held.items()}
            await asyncio.sleep(0.001)
        assert (True, True) in seen and (True, False) not in seen
        assert not any(part.replaying for part in held.values())

    longest_wait(seed, kill)


@pytest.mark.parametrize("seed", range(3))
def test_a_first_worker_is_replaying_until_it_has_scored_what_waited(seed, monkeypatch):
    monkeypatch.setattr(Arrivals, "note", lambda *_: None)  # It may load before its first poll.
    world, seen = World(seed, partitions=1), set()
    world.latency = lambda: 0.005
    sender = Keyed(world)

    async def main():
        for number in range(50):
            sender.send(Heartbeat(time=sender.now_ms(), agent=f"a{number}"))
        worker = world.start(0)
        for _ in range(5000):
            await asyncio.sleep(0.002)
            if worker.engine and (part := worker.engine.partitions.get((world.topics.actions, 0))):
                seen.add((part.position < 50, part.replaying))

    world.run(main())
    assert seen == {(True, True), (False, False)}
