"""One scrape: the series of the partitions held now, so that a series leaves with its partition.

All of it runs on the event loop, in slices, so it needs no lock and the stream keeps moving.
"""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.agent import AGENT_MODELS, AgentState
from fleetpulse.scorers.declaration import Model
from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant.cards import TENANT_MODELS
from fleetpulse.streams.serve.derived import derived_of
from fleetpulse.streams.serve.metrics.counts import counted
from fleetpulse.streams.serve.metrics.relevance import RelevanceSeries
from fleetpulse.streams.serve.metrics.rotation import Rotation
from fleetpulse.streams.serve.metrics.text import PREFIX, Families, GaugeText, header, labels_of
from fleetpulse.streams.serve.metrics.triage import Held, Triage
from fleetpulse.streams.serve.metrics.worker import unexported_text, worker_text
from fleetpulse.streams.stages.agent_table import Agent
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.compression import compressed, decompressed
from fleetpulse.streams.stages.live_agent import LiveAgent
from fleetpulse.streams.stages.live_tenant import LiveTenant
from fleetpulse.streams.stages.local_state import LocalState, in_slices
from fleetpulse.streams.stages.tenants import TenantPartition

_AGENTS = Families("agent", {model.key: model.gauges for model in AGENT_MODELS.values()})
_TENANTS = Families("tenant", {model.key: model.gauges for model in TENANT_MODELS})
_RANK_EVERY_SECONDS = 3


class _Exporter:
    """What one worker keeps between scrapes."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rendering: asyncio.Task[bytes] | None = None
        self._of_agents, self._of_tenants = Rotation(per_scrape=500), Rotation(per_scrape=60)
        self._relevance, self._triage = RelevanceSeries(), Triage(self._agent_figures)

    async def scrape(self, local_state: LocalState) -> bytes:
        if self._rendering is None:
            self._rendering = asyncio.create_task(self._render(local_state))
            self._rendering.add_done_callback(self._forget)
        # One scraper that hangs up must not cancel the others' answer.
        return await asyncio.shield(self._rendering)

    async def prepare(self, local_state: LocalState) -> NoReturn:
        known: set[float] = set()
        while True:
            await asyncio.sleep(_RANK_EVERY_SECONDS)
            parts = _agent_parts(local_state)
            agents = sum(len(part.agents) for part in parts.values())
            if agents > self._settings.max_exported_agents and local_state.has_time:
                before, known = known, {part.loaded_at for part in parts.values()}
                serving = {part: list(part.agents.values()) for part in parts.values()}
                if not await self._triage.catch_up(serving, local_state.spare_time):
                    known = before
                del serving
                if known - before:
                    await self.scrape(local_state)

    def _forget(self, _: object) -> None:
        self._rendering = None

    async def _render(self, local_state: LocalState) -> bytes:
        # Nothing is awaited among these three: the rules take a partition's clock as proof that
        # its agents and tenants are in the same scrape.
        chunks = [worker_text(local_state)]
        agent_parts = _agent_parts(local_state)
        tenants = [
            (live, part.view)
            for part in local_state.processors(TenantPartition)
            for live in part.tenants.values()
        ]

        self._of_agents.next_scrape()
        self._of_tenants.next_scrape()
        cap = self._settings.max_exported_agents
        serving, counts = await counted(agent_parts)
        if left_out := max(0, sum(map(len, serving.values())) - cap):
            agents = list(await self._triage.most_urgent(serving, cap))
        else:
            agents = [(agent, part.view) for part, some in serving.items() for agent in some]
        relevance, unlisted = await self._relevance.text(tenants, cap)
        chunks.append(unexported_text(left_out, unlisted))
        chunks += await self._agent_text(agents)
        chunks += (*relevance, *counts)
        chunks += await self._tenant_text(tenants)
        chunks += await self._override_text(agents, tenants)
        return b"".join(chunks)

    async def _agent_text(self, agents: Iterable[Held]) -> Iterable[bytes]:
        text = GaugeText(_AGENTS)
        async for agent, view in in_slices(agents):
            kept = derived_of(agent, view).lines
            text.add(decompressed(kept) if kept else self._agent_lines(agent, view))
        return text.chunks()

    def _agent_lines(self, agent: Agent, view: View) -> bytes:
        state, view = agent.state, view.of(*agent.name)
        if isinstance(agent, LiveAgent):
            figures = {m.key: self._agent_figures(state, view, m) for m in AGENT_MODELS.values()}
        else:  # These lines may last all day, so no figure comes from the rotation.
            held = ((model, getattr(state, model.key)) for model in AGENT_MODELS.values())
            figures = {model.key: own and model.figures(own, view) for model, own in held}
        lines = _AGENTS.lines(figures, view.settings, labels_of(*agent.name))
        if not (state.w and state.w.episode.below):  # whose seconds run on
            derived_of(agent, view).lines = compressed(lines)
        return lines

    def _agent_figures(self, state: AgentState, view: View, model: Model[Any, Any, Any]) -> Any:
        own = getattr(state, model.key)
        name = state.tenant, state.agent, state.first_seen  # A name that was forgotten may return.
        return own and _figures(model, own, view, self._of_agents, *name)

    async def _tenant_text(self, tenants: Iterable[tuple[LiveTenant, View]]) -> Iterable[bytes]:
        text = GaugeText(_TENANTS)
        async for live, view in in_slices(tenants):
            view = view.of(live.name)
            figures = {
                model.key: _figures(model, live.tenant, view, self._of_tenants, live.life)
                for model in TENANT_MODELS
            }
            text.add(_TENANTS.lines(figures, view.settings, labels_of(live.name)))
        return text.chunks()

    async def _override_text(
        self, agents: Sequence[Held], tenants: Sequence[tuple[LiveTenant, View]]
    ) -> list[bytes]:
        """The rules compare a figure with these, where there is one."""
        lines = [header("override", "A setting that an override gives this agent or tenant.")]
        if not self._settings.overrides:
            return lines
        names = [*(each.name for each, _ in agents), *((each.name, None) for each, _ in tenants)]
        async for name in in_slices(names):
            labels = labels_of(*name)
            lines += [
                f'{PREFIX}override{{{labels},setting="{setting}"}} {float(value)!r}\n'.encode()
                for setting, value in self._settings.overridden(*name).items()
                if isinstance(value, float | int)
            ]
        return lines


_exporters: WeakKeyDictionary[LocalState, _Exporter] = WeakKeyDictionary()


async def scrape(local_state: LocalState) -> bytes:
    """The text for /metrics. Scrapes that overlap get the same one."""
    return await _exporter(local_state).scrape(local_state)


async def prepare_scrapes(local_state: LocalState) -> NoReturn:
    """With more agents than are exported, do between scrapes what would make one slow."""
    await _exporter(local_state).prepare(local_state)


def _exporter(local_state: LocalState) -> _Exporter:
    return _exporters.setdefault(local_state, _Exporter(local_state.settings))


def _agent_parts(local_state: LocalState) -> dict[int, AgentPartition]:
    held = local_state.partitions
    return {p.number: p.processor for p in held if isinstance(p.processor, AgentPartition)}


def _figures(
    model: Model[Any, Any, Any], subject: object, view: View, rotation: Rotation, *name: object
) -> Any:
    if not model.slow:
        return model.figures(subject, view)
    alarm = model.alarm and model.alarm(subject, view)
    return rotation.get((model.key, *name), alarm, model.figures, subject, view)
