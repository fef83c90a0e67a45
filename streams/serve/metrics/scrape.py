"""One scrape: the series of the partitions held now, so that a series leaves with its partition.

All of it runs on the event loop, in slices, so it needs no lock and the stream keeps moving.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from heapq import nsmallest
from itertools import chain, islice
from math import inf
from typing import NamedTuple
from weakref import WeakKeyDictionary

from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.model import Card, View
from fleetpulse.scorers.relevance import Yardstick
from fleetpulse.scorers.relevance.usage import Usage
from fleetpulse.streams.serve.metrics import catalogue
from fleetpulse.streams.serve.metrics.families import Labelled, family, render
from fleetpulse.streams.serve.metrics.figures import (
    agent_figures,
    is_armed,
    trajectory_of,
    with_fresh_alarms,
)
from fleetpulse.streams.serve.metrics.rota import Rota
from fleetpulse.streams.serve.metrics.text import AgentText
from fleetpulse.streams.serve.metrics.triage import Urgency, urgency
from fleetpulse.streams.serve.metrics.worker import unexported_family, worker_families
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.local_state import LocalState, in_slices
from fleetpulse.streams.stages.tenants import TenantPartition

_Held = tuple[AgentState, View]


class _Relevance(NamedTuple):
    tenant: str
    agent: str
    score: float | None
    usage: float | None


class _Exporter:
    """What one worker keeps between scrapes."""

    def __init__(self) -> None:
        self._rendering: asyncio.Task[bytes] | None = None
        self._trajectories: Rota[str] = Rota(per_scrape=500)
        self._relevance: Rota[_Relevance] = Rota(per_scrape=1000)
        self._cards: Rota[Card] = Rota(per_scrape=20)

    async def scrape(self, local_state: LocalState) -> bytes:
        if self._rendering is None:
            self._rendering = asyncio.create_task(self._render(local_state))
            self._rendering.add_done_callback(self._forget)
        # One scraper that hangs up must not cancel the others' answer.
        return await asyncio.shield(self._rendering)

    def _forget(self, _: object) -> None:
        self._rendering = None

    async def _render(self, local_state: LocalState) -> bytes:
        # Nothing is awaited among these three: the rules take a partition's clock as proof that
        # its agents and tenants are in the same scrape.
        own = list(worker_families(local_state))
        agent_parts = {
            part.number: part.processor
            for part in local_state.partitions
            if isinstance(part.processor, AgentPartition)
        }
        tenant_parts = local_state.processors(TenantPartition)

        cap = local_state.settings.max_exported_agents
        agents, counts = await _census(agent_parts)
        roster = [each async for each in in_slices(self._roster(tenant_parts))]
        tenants = [each async for each in in_slices(self._tenant_cards(tenant_parts))]
        left_out = unexported_family(max(0, len(agents) - cap), max(0, len(roster) - cap))
        chunks = [render(*own, left_out)]
        chunks += await self._agent_text(await _most_urgent(agents, cap))
        chunks += await _relevance_text(roster, cap)
        chunks += await _plain_text(catalogue.PARTITION_GAUGES, ("tenant", "partition"), counts)
        chunks += await _plain_text(catalogue.TENANT_GAUGES, ("tenant",), tenants)
        return b"".join(chunks)

    async def _agent_text(self, agents: Iterable[_Held]) -> list[bytes]:
        text = AgentText(catalogue.AGENT_GAUGES)
        self._trajectories.next_scrape()
        async for state, view in in_slices(agents):
            name, mismatch = (state.tenant, state.agent), state.mismatch
            label = (
                self._trajectories.get(name, trajectory_of, mismatch, view) if mismatch else None
            )
            text.add(*name, agent_figures(state, view, label))
        return text.chunks()

    def _roster(self, parts: Iterable[TenantPartition]) -> Iterator[_Relevance]:
        self._relevance.next_scrape()
        for part in parts:
            for live in list(part.tenants.values()):
                # Dear too, and most tenants have nobody whose turn it is.
                yardstick = cache(partial(live.tenant.yardstick, part.view.today))
                for agent, usage in live.tenant.roster().items():
                    name = (live.name, agent)
                    yield self._relevance.get(name, _relevance, name, usage, yardstick)

    def _tenant_cards(self, parts: Iterable[TenantPartition]) -> Iterator[Labelled]:
        self._cards.next_scrape()
        for part in parts:
            for live in list(part.tenants.values()):
                card = self._cards.get((live.name,), live.tenant.card, part.view)
                yield (live.name,), with_fresh_alarms(card, live.tenant, part.view)


_exporters: WeakKeyDictionary[LocalState, _Exporter] = WeakKeyDictionary()


async def scrape(local_state: LocalState) -> bytes:
    """The text for /metrics. Scrapes that overlap get the same one."""
    return await _exporters.setdefault(local_state, _Exporter()).scrape(local_state)


async def _census(parts: dict[int, AgentPartition]) -> tuple[list[_Held], list[Labelled]]:
    """The agents that are not retired, and their counts by tenant and partition."""
    agents: list[_Held] = []
    counts: list[Labelled] = []
    for number, part in parts.items():
        view = part.view
        tenants: dict[str, Card] = defaultdict(lambda: {"serving": 0, "armed": 0, "dormant": 0})
        async for live in in_slices(list(part.agents.values())):
            state = live.state
            if not state.liveness.retired:
                agents.append((state, view))
                count = tenants[state.tenant]
                count["serving"] += 1
                count["armed"] += is_armed(state.liveness, view)
                count["dormant"] += state.liveness.dormancy is not None
        counts += [((name, str(number)), {"agents": count}) for name, count in tenants.items()]
        await asyncio.sleep(0)
    return agents, counts


async def _most_urgent(agents: list[_Held], cap: int) -> Iterable[_Held]:
    if len(agents) <= cap:
        return agents
    queues: dict[Urgency, list[_Held]] = {each: [] for each in Urgency}
    async for agent in in_slices(agents):
        queues[urgency(*agent)].append(agent)
    return islice(chain(*queues.values()), cap)


def _relevance(
    name: tuple[str, str], usage: Usage, yardstick: Callable[[], Yardstick]
) -> _Relevance:
    scores = yardstick().scores(usage)
    return _Relevance(*name, scores["score"], scores["usage"])


async def _relevance_text(roster: list[_Relevance], cap: int) -> list[bytes]:
    if len(roster) > cap:
        roster = nsmallest(cap, roster, key=lambda each: inf if each.score is None else each.score)
    text = AgentText(catalogue.RELEVANCE_GAUGES)
    async for tenant, agent, score, usage in in_slices(roster):
        text.add(tenant, agent, {"relevance": {"score": score, "usage": usage}})
    return text.chunks()


async def _plain_text(
    gauges: Iterable[catalogue.Gauge], labels: tuple[str, ...], cards: Sequence[Labelled]
) -> list[bytes]:
    return [render(family(gauge, labels, cards)) async for gauge in in_slices(gauges)]
