"""One scrape: the series of the partitions held now, so that a series leaves with its partition.

All of it runs on the event loop, in slices, so it needs no lock and the stream keeps moving.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from heapq import nsmallest
from itertools import chain, islice
from math import inf
from typing import Any
from weakref import WeakKeyDictionary

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.agent import AGENT_MODELS, AgentState
from fleetpulse.scorers.catalog import RELEVANCE
from fleetpulse.scorers.declaration import Gauge, Model
from fleetpulse.scorers.model import View
from fleetpulse.scorers.relevance import RelevanceFigures, Yardstick
from fleetpulse.scorers.relevance.usage import Usage
from fleetpulse.scorers.tenant.cards import TENANT_MODELS
from fleetpulse.streams.serve.metrics import triage
from fleetpulse.streams.serve.metrics.rotation import Rotation
from fleetpulse.streams.serve.metrics.text import GaugeText
from fleetpulse.streams.serve.metrics.worker import unexported_text, worker_text
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.live_agent import LiveAgent
from fleetpulse.streams.stages.local_state import LocalState, in_slices
from fleetpulse.streams.stages.tenants import TenantPartition

_Held = tuple[LiveAgent, View]
_Relevance = tuple[str, str, RelevanceFigures | None]

# By tenant and partition. They count agents past `max_exported_agents` too.
_COUNTS = [
    Gauge[Counter[str]](
        "agents",
        "The tenant's agents in this partition that are not retired.",
        lambda count, _: count["serving"],
    ),
    Gauge[Counter[str]]("armed_agents", "Those that are armed.", lambda count, _: count["armed"]),
    Gauge[Counter[str]](
        "dormant_agents", "Those that are dormant.", lambda count, _: count["dormant"]
    ),
]


class _Exporter:
    """What one worker keeps between scrapes."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rendering: asyncio.Task[bytes] | None = None
        self._of_agents, self._of_tenants = Rotation(per_scrape=500), Rotation(per_scrape=60)
        self._relevance, self._ranks = Rotation(per_scrape=1000), Rotation(per_scrape=1000)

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
        chunks = [worker_text(local_state)]
        agent_parts = {
            part.number: part.processor
            for part in local_state.partitions
            if isinstance(part.processor, AgentPartition)
        }
        tenant_parts = local_state.processors(TenantPartition)

        for rotation in (self._of_agents, self._of_tenants, self._relevance, self._ranks):
            rotation.next_scrape()
        cap = self._settings.max_exported_agents
        counts = GaugeText("partition", {"counts": _COUNTS}, self._settings)
        agents = await _serving(agent_parts, counts)
        roster = [each async for each in in_slices(self._roster(tenant_parts))]
        chunks.append(unexported_text(max(0, len(agents) - cap), max(0, len(roster) - cap)))
        chunks += await self._agent_text(await self._most_urgent(agents, cap))
        chunks += await self._relevance_text(roster, cap)
        chunks += counts.chunks()
        chunks += await self._tenant_text(tenant_parts)
        return b"".join(chunks)

    async def _agent_text(self, agents: Iterable[_Held]) -> Iterable[bytes]:
        models = AGENT_MODELS.values()
        text = self._text("agent", models)
        async for live, view in in_slices(agents):
            state = live.state
            figures = {model.key: self._agent_figures(state, view, model) for model in models}
            text.add(figures, agent=state.agent, tenant=state.tenant)
        return text.chunks()

    def _agent_figures(self, state: AgentState, view: View, model: Model[Any, Any, Any]) -> Any:
        own = getattr(state, model.key)
        return own and _figures(model, own, view, self._of_agents, state.tenant, state.agent)

    async def _most_urgent(self, agents: list[_Held], cap: int) -> Iterable[_Held]:
        if len(agents) <= cap:
            return agents
        queues: list[list[_Held]] = [[] for _ in triage.RANKS]
        async for live, view in in_slices(agents):
            # Only an action, a deadline or a new day changes what an agent's figures say.
            version = live.offset, live.state.due, view.today
            figures_of = partial(self._agent_figures, live.state, view)
            rank = self._ranks.get(live.name, version, triage.rank, figures_of, view)
            queues[rank].append((live, view))
        return islice(chain(*queues), cap)

    def _roster(self, parts: Iterable[TenantPartition]) -> Iterator[_Relevance]:
        for part in parts:
            for live in list(part.tenants.values()):
                # Expensive too, and most tenants have no agent that is due to be refreshed.
                yardstick = cache(partial(live.tenant.yardstick, part.view.today))
                for agent, usage in live.tenant.roster().items():
                    name = live.name, agent
                    yield *name, self._relevance.get(name, None, _rs, yardstick, usage, part.view)

    async def _relevance_text(self, roster: list[_Relevance], cap: int) -> Iterable[bytes]:
        if len(roster) > cap:
            roster = nsmallest(cap, roster, key=_score)
        text = self._text("agent", [RELEVANCE])
        async for tenant, agent, figures in in_slices(roster):
            text.add({RELEVANCE.key: figures}, agent=agent, tenant=tenant)
        return text.chunks()

    async def _tenant_text(self, parts: Iterable[TenantPartition]) -> Iterable[bytes]:
        text = self._text("tenant", TENANT_MODELS)
        for part in parts:
            async for live in in_slices(list(part.tenants.values())):
                figures = {
                    model.key: _figures(model, live.tenant, part.view, self._of_tenants, live.name)
                    for model in TENANT_MODELS
                }
                text.add(figures, tenant=live.name)
        return text.chunks()

    def _text(self, level: str, models: Iterable[Model[Any, Any, Any]]) -> GaugeText:
        return GaugeText(level, {model.key: model.gauges for model in models}, self._settings)


_exporters: WeakKeyDictionary[LocalState, _Exporter] = WeakKeyDictionary()


async def scrape(local_state: LocalState) -> bytes:
    """The text for /metrics. Scrapes that overlap get the same one."""
    exporter = _exporters.setdefault(local_state, _Exporter(local_state.settings))
    return await exporter.scrape(local_state)


def _figures(
    model: Model[Any, Any, Any], subject: object, view: View, rotation: Rotation, *name: str
) -> Any:
    if not model.slow:
        return model.figures(subject, view)
    alarm = model.alarm and model.alarm(subject, view)
    return rotation.get((model.key, *name), alarm, model.figures, subject, view)


async def _serving(parts: dict[int, AgentPartition], counts: GaugeText) -> list[_Held]:
    """The agents that are not retired. Their numbers go into `counts`."""
    agents: list[_Held] = []
    for number, part in parts.items():
        view = part.view
        tenants: dict[str, Counter[str]] = defaultdict(Counter)
        async for live in in_slices(list(part.agents.values())):
            liveness = live.state.liveness
            if not liveness.retired:
                agents.append((live, view))
                count = tenants[live.state.tenant]
                count["serving"] += 1
                count["armed"] += liveness.expected(view.settings)
                count["dormant"] += liveness.state == "dormant"
        async for name, count in in_slices(tenants.items()):
            counts.add({"counts": count}, partition=str(number), tenant=name)
        await asyncio.sleep(0)
    return agents


def _rs(yardstick: Callable[[], Yardstick], usage: Usage, view: View) -> RelevanceFigures | None:
    return RELEVANCE.figures((yardstick(), usage), view)


def _score(relevance: _Relevance) -> float:
    score = relevance[2] and relevance[2]["score"]
    return inf if score is None else score
