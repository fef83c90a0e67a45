"""The fleet as far as this worker's own partitions hold it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from msgspec import Raw, json

from fleetpulse.scorers.agent import agent_card, concerns_now
from fleetpulse.scorers.attention import OpenConcerns, Who, case_keys
from fleetpulse.scorers.model import View
from fleetpulse.scorers.relevance import RelevanceCard, Yardstick
from fleetpulse.scorers.tenant import Tenant
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.engine.slices import in_slices
from fleetpulse.streams.serve.derived import derived_of
from fleetpulse.streams.serve.large_tenants import read_tenant
from fleetpulse.streams.serve.readmodel import freshness
from fleetpulse.streams.serve.readmodel.rows import Name, Row, TenantRow
from fleetpulse.streams.stages.agent_table import Agent
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.live_tenant import LiveTenant
from fleetpulse.streams.stages.local_state import LocalState
from fleetpulse.streams.stages.tenants import TenantPartition

T = TypeVar("T")


def relevance_card(tenant: Tenant, agent: str, yardstick: Yardstick) -> RelevanceCard | None:
    usage = tenant.roster().get(agent)
    return tenant.yardstick_of(agent, yardstick).card(usage) if usage else None


def row_of(agent: Agent, view: View) -> Row:
    derived = derived_of(agent, view)
    if derived.row is None:
        derived.row = Row.of(agent.state, view)
    return derived.row


class LocalFleet:
    def __init__(self, local_state: LocalState, redis_works: bool) -> None:
        self.at, self.partial = local_state.clock, not local_state.complete
        self.freshness = freshness.of_local(local_state, redis_works)
        self._agent_parts = local_state.processors(AgentPartition).values()
        self._tenants: dict[str, tuple[LiveTenant, TenantPartition]] = {
            name: (live, part)
            for part in local_state.processors(TenantPartition).values()
            for name, live in part.tenants.items()
        }
        self._yardsticks: dict[str, Yardstick] = {}

    async def rows(self, tenant: str | None) -> list[Row]:
        """Of one tenant's agents or of all, in no order."""
        return [
            row_of(agent, part.view)
            for part in self._agent_parts
            async for agent in in_slices(list(part.agents.values()))
            if tenant in (None, agent.name[0])
        ]

    async def tenant_rows(self, only: str | None) -> list[TenantRow]:
        return [await self._tenant_row(name) async for name in in_slices(self._names(only))]

    async def agents(self, names: Sequence[Name]) -> dict[Name, Raw]:
        """The cards of those that exist, as JSON, in the order asked for."""
        cards = {}
        async for name in in_slices(names):
            if part := self._holder(name):
                state = part.agents[name].state  # It may be forgotten during the wait.
                card = agent_card(state, part.view, await self._relevance(*name))
                cards[name] = Raw(json.encode(card))
        return cards

    async def tenants(self, only: str | None) -> dict[str, TenantCard]:
        return {
            name: await self._read(name, Tenant.card) async for name in in_slices(self._names(only))
        }

    async def concerns(self, subjects: Iterable[Who]) -> OpenConcerns:
        found: OpenConcerns = {}
        async for tenant, agent in in_slices(subjects):
            if agent is None:
                found[tenant, None] = await self._read(tenant, Tenant.concerns)
            elif part := self._holder((tenant, agent)):
                found[tenant, agent] = concerns_now(part.agents[tenant, agent].state, part.view)
        return found

    def _names(self, only: str | None) -> list[str]:
        return [name for name in self._tenants if only in (None, name)]

    def _holder(self, name: Name) -> AgentPartition | None:
        return next((part for part in self._agent_parts if name in part.agents), None)

    async def _read(self, name: str, read: Callable[[Tenant, View], T]) -> T:
        live, part = self._tenants[name]
        view = part.view
        return await read_tenant(live.tenant, lambda tenant: read(tenant, view))

    async def _tenant_row(self, name: str) -> TenantRow:
        live, part = self._tenants[name]
        # Filled in place, since a change while it is read must drop it all the same.
        days: dict[int, list[TenantRow]] = live.derived or {}
        kept = days.get(part.view.today, [])
        live.derived = {part.view.today: kept}
        if not kept:
            kept.append(TenantRow(name, case_keys(await self._read(name, Tenant.concerns))))
        return kept[0]

    async def _relevance(self, name: str, agent: str) -> RelevanceCard | None:
        if name not in self._tenants:
            return None
        if name not in self._yardsticks:
            self._yardsticks[name] = await self._read(name, lambda t, view: t.yardstick(view.today))
        return relevance_card(self._tenants[name][0].tenant, agent, self._yardsticks[name])
