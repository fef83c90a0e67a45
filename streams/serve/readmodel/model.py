"""The read side of one worker: it feeds Redis, and chooses where an answer comes from."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from fleetpulse.scorers.model import Card, View
from fleetpulse.streams.engine.slices import in_slices
from fleetpulse.streams.serve.history.history import History
from fleetpulse.streams.serve.readmodel import freshness
from fleetpulse.streams.serve.readmodel.local import LocalFleet
from fleetpulse.streams.serve.readmodel.publisher import Publisher
from fleetpulse.streams.serve.readmodel.recent import RecentTransitions
from fleetpulse.streams.serve.readmodel.remote import RedisFleet
from fleetpulse.streams.serve.readmodel.rosters import Rosters
from fleetpulse.streams.serve.readmodel.rows import by_name, ordered
from fleetpulse.streams.serve.readmodel.store import KINDS, RedisAway, Store
from fleetpulse.streams.stages.local_state import LocalState

T = TypeVar("T")

Fleet = LocalFleet | RedisFleet
"""Serves one request. No call holds up the event loop, so scores may move between calls."""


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


class ReadModel:
    def __init__(self, local_state: LocalState) -> None:
        settings = local_state.settings
        self.recent = RecentTransitions(settings)
        self.history = History(settings, self.recent)
        self._local_state = local_state
        self._store = Store(settings.redis, settings.prefix) if settings.redis else None
        self._publishing: list[asyncio.Task[NoReturn]] = []

    def start(self) -> None:
        """For the life of the process."""
        self.history.start()
        if store := self._store:
            publishers = (Publisher(kind, self._local_state, store, self.recent) for kind in KINDS)
            runs = [*(each.run() for each in publishers), Rosters(self._local_state, store).run()]
            self._publishing = [*map(asyncio.create_task, runs)]

    async def ask(self, question: Callable[[Fleet], Awaitable[T]]) -> T:
        """Ask Redis if it has the whole fleet and this worker has not. It may be asked twice."""
        local_state, store, engine = self._local_state, self._store, self._local_state.engine
        current = local_state.complete and local_state.ready and not local_state.replaying
        if store and store.working and engine and not current:
            partitions = engine.partition_count
            with suppress(RedisAway):
                if leases := await store.leases(partitions):
                    view = View(min(each.clock for each in leases), local_state.settings)
                    fresh = freshness.of_redis(local_state, leases)
                    answer = await question(RedisFleet(store, partitions, view, fresh))
                    if await store.leases(partitions):  # It was not emptied meanwhile.
                        return answer
        return await question(LocalFleet(local_state, bool(store and store.working)))
