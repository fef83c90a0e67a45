"""The caps of one worker, with room kept for the new names of posts that it has accepted."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterable

from msgspec import Struct

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.attention import Who
from fleetpulse.scorers.core.caps import Caps, no_room_for_agent, no_room_for_tenant

_KEPT_SECONDS = 60  # in case the post never reaches Kafka


class Roster(Struct, frozen=True):
    """The only names that a partition takes while its worker is at a cap. Other workers read it."""

    tenants: frozenset[str] | None
    """None while there is room for more."""
    agents: dict[str, set[str]]
    """Of each tenant that is full."""

    def check(self, tenant: str, agent: str | None, settings: Settings) -> None:
        """Raise Refused as that worker would."""
        if self.tenants is not None and tenant not in self.tenants:
            raise no_room_for_tenant(tenant, settings)
        if agent is not None and tenant in self.agents and agent not in self.agents[tenant]:
            raise no_room_for_agent(tenant, agent, settings)


class Admission:
    """The stages call it on the event loop, and HTTP from its threads."""

    def __init__(self, settings: Settings) -> None:
        self._held, self._with_promised = Caps(settings), Caps(settings)
        self._promised: OrderedDict[Who, float] = OrderedDict()
        self._lock = threading.Lock()
        self._full: set[str] = set()
        self.revision = 0
        """Goes up whenever a `roster` may have changed."""

    def check(self, tenant: str, agent: str | None) -> None:
        """Raise Refused unless a new state fits."""
        self._held.check(tenant, agent)

    def count(self, tenant: str, agent: str | None, change: int) -> None:
        """A state came (+1) or went (-1)."""
        held, full = self._held, self._full
        with self._lock:
            before = tenant in full, len(held.last_tenants or ())
            held.count(tenant, agent, change)
            (full.add if held.is_full(tenant) else full.discard)(tenant)
            self.revision += tenant in full or before != (False, len(held.last_tenants or ()))
            promised = change > 0 and self._promised.pop((tenant, agent), None) is not None
            self._with_promised.count(tenant, agent, change - promised)

    def roster(self, names: Iterable[tuple[str, str]]) -> Roster | None:
        """For the partition that has these agents. None while every name fits."""
        tenants, agents = self._held.last_tenants, {tenant: set[str]() for tenant in self._full}
        if tenants is None and not agents:
            return None
        for tenant, agent in names if agents else ():
            if tenant in agents:
                agents[tenant].add(agent)
        return Roster(None if tenants is None else frozenset(tenants), agents)

    def promise(self, tenant: str, agent: str | None) -> None:
        """Keep room for a name that has no state yet, or raise Refused."""
        promised, now = self._promised, time.monotonic()
        with self._lock:
            while promised and next(iter(promised.values())) < now:
                self._with_promised.count(*promised.popitem(last=False)[0], -1)
            if (tenant, agent) not in promised:
                self._with_promised.check(tenant, agent)
                self._with_promised.count(tenant, agent, +1)
                promised[tenant, agent] = now + _KEPT_SECONDS
