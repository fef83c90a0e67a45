"""Work that visits every agent of a tenant. For a large one it is done in a thread."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fleetpulse.scorers.tenant import Tenant

T = TypeVar("T")

_QUICK_AGENTS = 500


async def over_agents(agents: int, work: Callable[[], T]) -> T:
    """`work` may read nothing that the stream changes."""
    return work() if agents <= _QUICK_AGENTS else await asyncio.to_thread(work)


async def read_tenant(tenant: Tenant, read: Callable[[Tenant], T]) -> T:
    if len(tenant.members) <= _QUICK_AGENTS:
        return read(tenant)
    return await asyncio.to_thread(read, tenant.snapshot())
