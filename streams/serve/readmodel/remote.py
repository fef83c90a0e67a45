"""The whole fleet, as the workers have written it to Redis."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import TypeVar

from msgspec import Raw, json

from fleetpulse.scorers.attention import OpenConcerns, Who
from fleetpulse.scorers.catalog import agent_concerns, tenant_concerns
from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.serve.readmodel.freshness import Freshness
from fleetpulse.streams.serve.readmodel.rows import Name, Row, TenantRow
from fleetpulse.streams.serve.readmodel.store import Kind, Store

N = TypeVar("N", bound=tuple[str, ...])

_CARDS_A_TRIP = 250
_decode_rows = json.Decoder(list[Row]).decode
_decode_tenant_rows = json.Decoder(list[TenantRow]).decode


class RedisFleet:
    partial = False

    def __init__(self, store: Store, partitions: int, view: View, freshness: Freshness) -> None:
        self.at, self._view, self.freshness = view.now, view, freshness
        self._store, self._partitions = store, partitions

    async def rows(self, tenant: str | None) -> list[Row]:
        return [
            row
            async for index in self._indexes("agent")
            for row in _decode_rows(index)
            if tenant in (None, row.tenant)
        ]

    async def tenant_rows(self, only: str | None) -> list[TenantRow]:
        return [
            row
            async for index in self._indexes("tenant")
            for row in _decode_tenant_rows(index)
            if only in (None, row.tenant)
        ]

    async def agents(self, names: Sequence[Name]) -> dict[Name, Raw]:
        return {
            n: self._restated(card, self._view.of(*n))
            async for n, card in self._cards("agent", names)
        }

    async def tenants(self, only: str | None) -> dict[str, TenantCard]:
        names = (
            [(row.tenant,) for row in await self.tenant_rows(None)] if only is None else [(only,)]
        )
        return {name: json.decode(card) async for (name,), card in self._cards("tenant", names)}

    async def concerns(self, subjects: Collection[Who]) -> OpenConcerns:
        tenants = [(tenant,) for tenant, agent in subjects if agent is None]
        agents = [(tenant, agent) for tenant, agent in subjects if agent is not None]
        found: OpenConcerns = {}
        async for (tenant,), card in self._cards("tenant", tenants):
            found[tenant, None] = tenant_concerns(json.decode(card), self._view.of(tenant))
        async for name, card in self._cards("agent", agents):
            found[name] = agent_concerns(json.decode(card), self._view.of(*name))
        return found

    def _restated(self, text: bytes, view: View) -> Raw:
        """A stored card's reasons have aged, and its concerns lack those of its relevance."""
        card = json.decode(text)
        card["concerns"] = [each.listed() for each in agent_concerns(card, view)]
        return Raw(json.encode(card))

    async def _indexes(self, kind: Kind) -> AsyncIterator[bytes]:
        for partition in range(self._partitions):
            yield await self._store.index(kind, partition)

    async def _cards(self, kind: Kind, names: Sequence[N]) -> AsyncIterator[tuple[N, bytes]]:
        for start in range(0, len(names), _CARDS_A_TRIP):
            some = names[start : start + _CARDS_A_TRIP]
            for name, card in zip(some, await self._store.cards(kind, some), strict=True):
                if card:
                    yield name, card
