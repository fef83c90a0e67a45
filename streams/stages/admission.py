"""The caps of one worker, with room kept for the new names of posts that it has accepted."""

import threading
import time
from collections import OrderedDict

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.attention import Who
from fleetpulse.scorers.core.caps import Caps

_KEPT_SECONDS = 60  # in case the post never reaches Kafka


class Admission:
    """The stages call it on the event loop, and HTTP from its threads."""

    def __init__(self, settings: Settings) -> None:
        self._held, self._with_promised = Caps(settings), Caps(settings)
        self._promised: OrderedDict[Who, float] = OrderedDict()
        self._lock = threading.Lock()

    def check(self, tenant: str, agent: str | None) -> None:
        """Raise Refused unless a new state fits."""
        self._held.check(tenant, agent)

    def count(self, tenant: str, agent: str | None, change: int) -> None:
        """A state came (+1) or went (-1)."""
        with self._lock:
            self._held.count(tenant, agent, change)
            promised = change > 0 and self._promised.pop((tenant, agent), None) is not None
            self._with_promised.count(tenant, agent, change - promised)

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
