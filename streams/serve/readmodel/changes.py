"""What one partition has yet to write to Redis. A new tracker starts by writing everything."""

from collections.abc import AsyncIterator, Collection, Iterable
from operator import methodcaller
from typing import Generic, TypeVar

from msgspec import json

from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.agent import agent_card
from fleetpulse.scorers.attention import Who, case_keys
from fleetpulse.scorers.catalog import tenant_concerns
from fleetpulse.scorers.model import View
from fleetpulse.scorers.relevance import Yardstick
from fleetpulse.streams.serve.large_tenants import read_tenant
from fleetpulse.streams.serve.readmodel.local import relevance_card, row_of
from fleetpulse.streams.serve.readmodel.recent import KEPT, Entry, Forgotten, RecentTransitions
from fleetpulse.streams.serve.readmodel.rows import TenantRow
from fleetpulse.streams.serve.readmodel.store import Write, path
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.live_agent import Name
from fleetpulse.streams.stages.tenants import TenantPartition

T = TypeVar("T")

_RUNNING_MS = 5 * SECOND_MS


class _Ageing(Generic[T]):
    """What time alone changes: every card on a new day, and those of running episodes."""

    def __init__(self) -> None:
        self._day: int | None = None
        self._running: set[T] = set()
        self._running_at = 0

    def note(self, subject: T, running: bool) -> None:
        (self._running.add if running else self._running.discard)(subject)

    def due(self, everyone: Iterable[T], view: View) -> set[T]:
        if view.today != self._day:
            self._day = view.today
            return set(everyone)
        if view.now >= self._running_at:
            self._running_at = view.now + _RUNNING_MS
            return set(self._running)
        return set()


class AgentChanges:
    def __init__(self, part: AgentPartition, recent: RecentTransitions | None) -> None:
        """With `recent`, it also passes on the whole fleet's transitions."""
        self.loaded_at = part.loaded_at
        self._part, self._recent = part, recent
        self._changed = part.changes.setdefault("read model", {})
        self._ageing: _Ageing[Name] = _Ageing()
        self._published: list[Entry] = []
        self._purged: Forgotten = {}

    def paths(self) -> set[str]:
        return {path(*name) for name in self._part.agents}

    async def writes(self) -> AsyncIterator[Write]:
        part = self._part
        if len(forgotten := self._newly_forgotten()) == KEPT:  # There may have been more.
            self._published = []
            yield ("no_transitions",)
        for entry in self._new_transitions():
            yield "transition", str(entry.place[0]), bytes(entry.json).decode()
        for who, until in forgotten:
            yield "purge", path(*filter(None, who)), str(until)
        for name in self._changed.keys() | self._ageing.due(part.agents, part.view):
            self._changed.pop(name, None)
            if (agent := part.agents.get(name)) is None:
                self._ageing.note(name, running=False)
                yield "drop", "agent", path(*name)
                continue
            state = agent.state
            self._ageing.note(name, state.w is not None and state.w.episode.below)
            card = dict(agent_card(state, part.view))
            del card["relevance"]
            yield "agent", path(*name), _text(row_of(agent, part.view)), _text(card)[1:]

    def _newly_forgotten(self) -> Collection[tuple[Who, int]]:
        before, self._purged = self._purged, self._recent.forgotten if self._recent else {}
        return () if before is self._purged else self._purged.items() - before.items()

    def _new_transitions(self) -> list[Entry]:
        if self._recent is None or (entries := self._recent.entries) is self._published:
            return []
        published, self._published = {entry.place for entry in self._published}, entries
        return [entry for entry in entries if entry.place not in published]


class TenantChanges:
    def __init__(self, part: TenantPartition) -> None:
        self.loaded_at = part.loaded_at
        self._part = part
        self._ageing: _Ageing[str] = _Ageing()
        self._yardsticks: dict[str, tuple[object, Yardstick]] = {}

    def paths(self) -> set[str]:
        return {path(name) for name in self._part.tenants}

    async def writes(self) -> AsyncIterator[Write]:
        part = self._part
        for name in part.unpublished | self._ageing.due(part.tenants, part.view):
            part.unpublished.discard(name)
            if (live := part.tenants.get(name)) is None:
                self._ageing.note(name, running=False)
                self._yardsticks.pop(name, None)
                yield "drop", "tenant", path(name)
                continue
            tenant, view = live.tenant, part.view.of(name)
            self._ageing.note(name, tenant.state.episode.below)
            agents, live.unpublished = live.unpublished, set()
            card = await read_tenant(tenant, methodcaller("card", view))
            row = TenantRow(name, case_keys(tenant_concerns(card, view)))
            yield "tenant", path(name), _text(row), _text(card)

            yardstick = await read_tenant(tenant, methodcaller("yardstick", view.today))
            known, before = self._yardsticks.get(name, (None, None))
            if known != live.life:  # What Redis has may be of agents that were forgotten since.
                yield "no_relevance", path(name)
            if (known, before) != (live.life, yardstick):  # which moves everyone's relevance
                self._yardsticks[name], agents = (
                    (live.life, yardstick),
                    agents | set(tenant.members),
                )
            for agent in agents:
                relevance = relevance_card(tenant, agent, yardstick)
                yield "relevance", path(name, agent), _text(relevance)


Changes = AgentChanges | TenantChanges
"""`paths` names every card of the partition. `writes` is one lazy pass over those that changed."""


def _text(value: object) -> str:
    return json.encode(value).decode()
