"""What this worker holds now, for those who only read: HTTP and the metrics."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import NamedTuple, TypeVar

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.agent import agent_card
from fleetpulse.scorers.model import Card
from fleetpulse.streams.engine.engine import Engine
from fleetpulse.streams.engine.partition import Partition, now_ms
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.common import Counters
from fleetpulse.streams.stages.tenants import TenantPartition

T = TypeVar("T")

_SLICE_SECONDS = 0.01


class AgentCard(NamedTuple):
    tenant: str
    agent: str
    card: Card
    """Without relevance, which is the tenant's to give."""


class TenantCard(NamedTuple):
    tenant: str
    card: Card
    """Without its agents."""
    relevance: dict[str, Card]
    """By agent, for the roster."""


class Holdings:
    """Outlives any one assignment. Use it on the worker's event loop only."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.counters = Counters()
        self.engine: Engine | None = None
        """None until the broker has been reached."""

    @property
    def ready(self) -> bool:
        return self.engine is not None and self.engine.ready

    @property
    def partitions(self) -> list[Partition]:
        """Those of both stages."""
        return list(self.engine.partitions.values()) if self.engine else []

    @property
    def complete(self) -> bool:
        """Whether this worker holds the whole fleet."""
        held = len(self.processors(AgentPartition))
        return self.engine is not None and held == self.engine.partition_count

    @property
    def clock(self) -> int:
        """The clock of the partition that is furthest behind."""
        return min((part.clock for part in self.partitions), default=now_ms())

    def processors(self, kind: type[T]) -> list[T]:
        return [part.processor for part in self.partitions if isinstance(part.processor, kind)]

    def agent_cards(self) -> Iterator[AgentCard]:
        for part in self.processors(AgentPartition):
            for agent in list(part.agents.values()):
                yield AgentCard(*agent.name, agent_card(agent.state, part.view))

    def tenant_cards(self) -> Iterator[TenantCard]:
        for part in self.processors(TenantPartition):
            for live in list(part.tenants.values()):
                tenant, view = live.tenant, part.view
                yield TenantCard(live.name, tenant.card(view), tenant.relevance_cards(view))

    async def scorecard(self) -> Card:
        at, partial = self.clock, not self.complete
        tenants: dict[str, Card] = {}
        relevance: dict[str, dict[str, Card]] = {}
        async for name, card, roster in in_slices(self.tenant_cards()):
            tenants[name], relevance[name] = {**card, "agents": {}}, roster
        async for name, agent, card in in_slices(self.agent_cards()):
            card["relevance"] = relevance.get(name, {}).get(agent)
            tenants.setdefault(name, {"agents": {}})["agents"][agent] = card
        for card in tenants.values():
            card["agents"] = dict(sorted(card["agents"].items()))
        return {"at": format_time(at), "partial": partial, "tenants": dict(sorted(tenants.items()))}


async def in_slices(items: Iterable[T]) -> AsyncIterator[T]:
    """Iterate over something long, and let the stream run every few milliseconds."""
    pause_at = time.monotonic() + _SLICE_SECONDS
    for item in items:
        yield item
        if time.monotonic() > pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + _SLICE_SECONDS
