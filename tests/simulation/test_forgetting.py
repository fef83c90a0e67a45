"""A request to forget parts what came before it from what came after, whatever lags."""

import asyncio

import pytest

from fleetpulse.schemas.actions import Dispatch, Project, ToolCall
from fleetpulse.scorers.model import View
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.stages.base import partition_of
from tests.simulation.senders import Keyed, Misplaced
from tests.simulation.world import World

AWAY = 1 - partition_of("acme", None, 2)
AGENTS = [name for name in "abcdefghijklmnop" if partition_of("acme", name, 2) == AWAY][:3]


def fail(sender, agents):
    for agent in agents:
        who = {"time": sender.now_ms(), "tenant": "acme", "agent": agent}
        for _ in range(20):
            sender.send(ToolCall(tool="sql", outcome="error", **who))
            sender.send(Dispatch(outcome="errored", **who))


@pytest.mark.parametrize("late", range(2))
def test_a_tenants_action_on_another_partition_is_forgotten_whichever_lags(late):
    world = World(partitions=2)

    async def main():
        sender, worker = Misplaced(world), world.start()
        worker.machine.lag[late] = 5
        sender.send(Project(time=sender.now_ms(), tenant="acme", topology="hybrid"))
        sender.forget(Forget("acme"))
        await asyncio.sleep(20)
        return world.values("tenants")

    assert world.run(main()) == []
    assert len(world.transitions("tenant.forgotten")) == 1


def test_a_lagging_partitions_agents_raise_nothing_for_a_tenant_that_is_forgotten():
    world = World(partitions=2, silence_seconds=0)

    async def main():
        sender, worker = Keyed(world), world.start()
        worker.machine.lag[AWAY] = 90
        sender.send(Dispatch(time=sender.now_ms(), tenant="acme", agent=AGENTS[0], outcome="clean"))
        await asyncio.sleep(5)
        fail(sender, AGENTS)
        await asyncio.sleep(90)  # Its first summary has come, and the failures are about to.
        sender.forget(Forget("acme"))
        await asyncio.sleep(120)
        return world.values("tenants")

    assert world.run(main()) == []
    assert [each.type for each in world.transitions() if not each.agent] == ["tenant.forgotten"]


def test_a_name_that_returns_in_the_same_backlog_keeps_its_part_in_the_tenants_incidents():
    world = World(partitions=2, silence_seconds=0)

    async def main():
        sender = Keyed(world)
        sender.send(Dispatch(time=sender.now_ms(), tenant="acme", agent=AGENTS[0], outcome="clean"))
        await asyncio.sleep(1)
        sender.forget(Forget("acme", AGENTS[0]))
        await asyncio.sleep(1)
        fail(sender, AGENTS)
        await asyncio.sleep(10)
        world.start()
        await asyncio.sleep(30)
        return world.values("tenants")[0].tenant

    card = world.run(main()).card(View(world.broker.now_ms(), world.settings))
    assert card["outage"]["agents"] == AGENTS and card["tools"]["sql"]["failing"]
