"""The fleet as far as this worker's own partitions hold it."""

import asyncio
from collections.abc import Callable, Sequence
from copy import deepcopy
from operator import methodcaller
from typing import TypeVar

from msgspec import Raw, json

from fleetpulse.scorers.agent import agent_card
from fleetpulse.scorers.model import View
from fleetpulse.scorers.relevance import RelevanceCard, Yardstick
from fleetpulse.scorers.tenant import Tenant
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.serve.readmodel.rows import Name, Row
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.local_state import LocalState, in_slices
from fleetpulse.streams.stages.tenants import TenantPartition

T = TypeVar("T")

_QUICK_MEMBERS = 500


async def read_tenant(tenant: Tenant, read: Callable[[Tenant], T]) -> T:
    """A large tenant is read in a thread, from a copy that the stream does not change."""
    if len(tenant.members) <= _QUICK_MEMBERS:
        return read(tenant)
    # Summaries are replaced and never changed, so the copy can share them.
    shared = {
        id(tenant.members): dict(tenant.members),
        id(tenant.changed): set(),
        id(tenant.settings): tenant.settings,
    }
    return await asyncio.to_thread(read, deepcopy(tenant, shared))


def relevance_card(tenant: Tenant, agent: str, yardstick: Yardstick) -> RelevanceCard | None:
    member = tenant.members.get(agent)
    usage = member.summary.roster_usage if member else None
    return yardstick.card(usage) if usage else None


class LocalFleet:
    def __init__(self, local_state: LocalState) -> None:
        self.at, self.partial = local_state.clock, not local_state.complete
        self._agent_parts = local_state.processors(AgentPartition)
        self._tenants: dict[str, tuple[Tenant, View]] = {
            name: (live.tenant, part.view)
            for part in local_state.processors(TenantPartition)
            for name, live in part.tenants.items()
        }
        self._yardsticks: dict[str, Yardstick] = {}

    async def rows(self, tenant: str | None) -> list[Row]:
        """Of one tenant's agents or of all, in no order."""
        return [
            Row.of(agent.state, part.view)
            for part in self._agent_parts
            async for agent in in_slices(list(part.agents.values()))
            if tenant in (None, agent.state.tenant)
        ]

    async def agents(self, names: Sequence[Name]) -> dict[Name, Raw]:
        """The cards of those that exist, as JSON, in the order asked for."""
        cards = {}
        async for name in in_slices(names):
            if part := next((part for part in self._agent_parts if name in part.agents), None):
                relevance = await self._relevance(*name)
                card = agent_card(part.agents[name].state, part.view, relevance)
                cards[name] = Raw(json.encode(card))
        return cards

    async def tenants(self, only: str | None) -> dict[str, TenantCard]:
        return {
            name: await read_tenant(tenant, methodcaller("card", view))
            async for name, (tenant, view) in in_slices(self._tenants.items())
            if only in (None, name)
        }

    async def _relevance(self, name: str, agent: str) -> RelevanceCard | None:
        if name not in self._tenants:
            return None
        tenant, view = self._tenants[name]
        if name not in self._yardsticks:
            measure = methodcaller("yardstick", view.today)
            self._yardsticks[name] = await read_tenant(tenant, measure)
        return relevance_card(tenant, agent, self._yardsticks[name])
