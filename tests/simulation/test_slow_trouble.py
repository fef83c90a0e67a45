"""What takes minutes or days on a real broker."""

import asyncio

import pytest
from aiokafka.errors import NotEnoughReplicasError
from faust.types import TP

from fleetpulse.schemas.actions import Heartbeat, ToolCall
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.model import View
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.engine.entries import versioned
from tests.simulation.senders import Keyed, Misplaced, Unkeyed
from tests.simulation.world import World
from tests.support.silences import LIVENESS


@pytest.mark.parametrize(("path", "lags"), [(Keyed, 1), (Unkeyed, 2)])
def test_the_clock_trails_a_steady_lag(path, lags):
    """A repartitioned action waits in two queues."""
    world, lag = World(partitions=lags), 150

    async def main():
        sender, worker, behind = path(world), world.start(), []
        worker.machine.lag[0] = lag
        for second in range(200 + lags * lag + 25):
            await asyncio.sleep(1)
            for agent in ("busy", "dies") if second < 200 else ("busy",):
                sender.send(Heartbeat(time=sender.now_ms(), agent=agent))
            clock = min(part.clock for part in worker.engine.partitions.values())
            behind.append((world.broker.now_ms() - clock) / 1000)
        return behind

    behind = world.run(main())
    assert lag - 10 < min(behind[2 * lag :]) <= max(behind) < lag + 6
    assert [each.agent for each in world.transitions("agent.dormant")] == ["dies"]


@pytest.mark.parametrize("age_ms", [0, DAY_MS], ids=["live", "import"])
def test_a_tenant_takes_repartitioned_tool_calls_in_order_under_lag(age_ms):
    """One agent's calls all fail and the other's never, so each alone would move the ratios."""
    world, sent = World(), []

    async def main():
        senders, worker = {"direct": Keyed(world), "indirect": Misplaced(world)}, world.start()
        for second in range(60):
            if second == (0 if age_ms else 15):
                worker.machine.lag |= {0: 20, 1: 20}
            for agent, sender in senders.items():
                time, outcome = sender.now_ms() - age_ms, "ok" if agent == "direct" else "error"
                sent.append(ToolCall(time=time, agent=agent, tool="search", outcome=outcome))
                sender.send(sent[-1])
                await asyncio.sleep(0.5)
        await asyncio.sleep(90)
        return world.values("tenants")[0].tenant

    tenant, at = world.run(main()), world.broker.now_ms()
    expected = replay(sent, world.settings, at=at).tenants["default"]["tools"]
    assert tenant.card(View(at, world.settings))["tools"] == expected


def test_an_idle_partition_keeps_its_transactional_id_alive():
    world = World(partitions=1)

    async def main():
        world.start()
        await asyncio.sleep(200)

    world.run(main())
    for changelog in world.topics.changelogs:
        assert len(world.broker.committed(changelog)) == 4  # at the start, and each minute


def test_an_open_transaction_of_another_program_is_reported_once(caplog):
    world = World(partitions=1)

    async def main():
        world.start()
        sender, epoch = Keyed(world), world.broker.fence("other")
        sender.send(Heartbeat(time=sender.now_ms(), agent="quiet"))
        world.broker.write("other", epoch, world.topics.actions, 0, sender.now_ms(), None, b"", ())
        await asyncio.sleep(60)
        assert world.transitions("agent.dormant") == []
        world.broker.fence("other")
        await asyncio.sleep(2)

    world.run(main())
    assert caplog.text.count("cannot be read past offset 1") == 1
    assert len(world.transitions("agent.dormant")) == 1


@pytest.mark.parametrize("fault", ["cut_off", "freeze"])
def test_a_long_pause_is_not_taken_for_an_open_transaction(fault, caplog):
    """Decoding a large state holds the event loop as a freeze does."""
    world = World(partitions=1)

    async def main():
        sender, worker = Keyed(world), world.start()
        await asyncio.sleep(5)
        worker.machine.lag[0] = 33  # so that the end offset is seen before the record is
        getattr(world, fault)(worker, 30)
        await asyncio.sleep(1)
        sender.send(Heartbeat(time=sender.now_ms(), agent="late"))
        await asyncio.sleep(40)
        return [live.state.agent for live in world.values("agents")]

    assert world.run(main()) == ["late"]
    assert "cannot be read past" not in caplog.text


def test_transactions_that_keep_failing_come_out_of_the_engine(monkeypatch, caplog):
    world = World(partitions=1)
    monkeypatch.setattr(world, "fails", lambda what: what == "a batch is refused")

    async def main():
        worker = world.start()
        while not worker.dead:
            await asyncio.sleep(0.01)
        return worker.error

    assert isinstance(world.run(main()), NotEnoughReplicasError)
    assert caplog.text.count("A transaction failed") == 2


def test_a_damaged_record_of_the_tenant_feed_is_one_dead_letter():
    world = World(partitions=1)

    async def main():
        world.broker.append(TP(world.topics.tenant_feed, 0), 0, None, versioned(b"\xc1"))
        worker = world.start()
        await asyncio.sleep(1)
        world.crash(worker, 1)
        await asyncio.sleep(5)

    world.run(main())
    letters = [(each.topic, each.offset, each.code) for each in world.dead_letters()]
    assert letters == [(world.topics.tenant_feed, 0, "undecodable")]


def test_a_workers_stall_does_not_excuse_an_agent_that_writes_to_kafka():
    """As in a restore, which also leaves the worker behind, so the gap is over when it is seen."""
    world = World(partitions=1)

    async def main():
        sender, worker = Keyed(world), world.start()
        for second in range(70):
            await asyncio.sleep(1)
            if not 20 < second < 40:
                sender.send(Heartbeat(time=sender.now_ms(), agent="pauses"))
            if second == 15:
                worker.machine.lag[0] = 20
            if second == 35:
                world.freeze(worker, 3)
            if second == 42:
                worker.machine.lag.clear()

    world.run(main())
    assert [each.type for each in world.transitions(*LIVENESS)] == list(LIVENESS)
