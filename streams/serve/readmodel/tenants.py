"""Reading a tenant. Its card and its yardstick each walk all of its agents."""

import asyncio
from collections.abc import Callable
from copy import deepcopy
from typing import TypeVar

from fleetpulse.scorers.relevance import RelevanceCard, Yardstick
from fleetpulse.scorers.tenant import Tenant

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
