"""What the HTTP API asks of a source of cards."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Raw

from fleetpulse.scorers.model import Card
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.serve.readmodel.rows import Name, Row, by_name, ordered
from fleetpulse.streams.stages.local_state import in_slices


class Fleet(Protocol):
    """Serves one request. No call holds up the event loop, so scores may move between calls."""

    at: int
    """The clock of the partition that is furthest behind."""
    partial: bool

    async def rows(self, tenant: str | None) -> list[Row]:
        """Of one tenant's agents or of all, in no order."""

    async def agents(self, names: Sequence[Name]) -> dict[Name, Raw]:
        """The cards of those that exist, as JSON, in the order asked for."""

    async def tenants(self, only: str | None) -> dict[str, TenantCard]:
        """Their cards, without agents."""


async def tenants_with_agents(
    fleet: Fleet, tenant: str | None = None, agent: str | None = None
) -> dict[str, Card]:
    """The scorecard's `tenants`. One whose own card is not at hand has only `agents`."""
    own = await fleet.tenants(tenant)
    cards: dict[str, Card] = {name: {**card, "agents": {}} for name, card in own.items()}
    rows = [row for row in await fleet.rows(tenant) if agent in (None, row.agent)]
    agents = await fleet.agents([row.name for row in await ordered(rows, by_name)])
    async for (owner, name), card in in_slices(agents.items()):
        cards.setdefault(owner, {"agents": {}})["agents"][name] = card
    return dict(sorted(cards.items()))
