"""One scrape: the series of the partitions held now, so that a series leaves with its partition.
One that is replaying has none yet, since its old figures would end or raise alerts.

All of it runs on the event loop, in slices, so the stream keeps moving. A lock keeps a scrape and
the groundwork for the next one apart.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from io import BytesIO
from itertools import chain
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.agent import AGENT_MODELS, AgentState
from fleetpulse.scorers.declaration import Model
from fleetpulse.scorers.model import View
from fleetpulse.streams.engine.slices import in_slices, run_in_slices
from fleetpulse.streams.serve.derived import derived_of
from fleetpulse.streams.serve.metrics.census import Counted, censuses, count_text, piled_up, updates
from fleetpulse.streams.serve.metrics.relevance import RelevanceSeries
from fleetpulse.streams.serve.metrics.rotation import Rotation
from fleetpulse.streams.serve.metrics.tenants import Tenants, TenantSeries
from fleetpulse.streams.serve.metrics.text import PREFIX, Families, GaugeText, header, labels_of
from fleetpulse.streams.serve.metrics.triage import RANKED_A_ROUND, Held, Triage, choose, exported
from fleetpulse.streams.serve.metrics.worker import unexported_text, worker_text
from fleetpulse.streams.serve.readmodel.throttle import CpuThrottle
from fleetpulse.streams.stages.agent_table import Agent
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.compression import compressed, decompressed
from fleetpulse.streams.stages.live_agent import LiveAgent
from fleetpulse.streams.stages.local_state import LocalState
from fleetpulse.streams.stages.tenants import TenantPartition

log = logging.getLogger("fleetpulse.worker")

_AGENTS = Families("agent", {model.key: model.gauges for model in AGENT_MODELS.values()})
_RANKING_SECONDS = 0.05  # of a scrape
_ROUND_SECONDS, _RETRY_SECONDS = 2, 60
_CPU_SHARE, _STEP_SECONDS = 0.1, 0.005


class _Exporter:
    """What one worker keeps between scrapes."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rendering: asyncio.Task[bytes] | None = None
        self._of_agents, self._tenants = Rotation(per_scrape=500), TenantSeries()
        self._relevance, self._triage = RelevanceSeries(), Triage(self._agent_figures)
        self._working, self._throttle = asyncio.Lock(), CpuThrottle(_CPU_SHARE)
        self._scrapes = 0

    async def scrape(self, local_state: LocalState) -> bytes:
        if self._rendering is None:
            self._rendering = asyncio.create_task(self._render(local_state))
            self._rendering.add_done_callback(self._forget)
        # One scraper that hangs up must not cancel the others' answer.
        return await asyncio.shield(self._rendering)

    async def prepare(self, local_state: LocalState) -> bool:
        """One round. Return whether the next should follow at once."""
        parts = local_state.processors(AgentPartition)
        if sum(len(part.agents) for part in parts.values()) > self._settings.max_exported_agents:
            return local_state.has_time and await self._prepare(local_state, censuses(parts))
        if any(map(piled_up, parts.values())):
            await run_in_slices(updates(censuses(parts)))
        return False

    async def _prepare(self, local_state: LocalState, counted: Counted) -> bool:
        """One round, within a share of the CPU. Return whether it has left agents to rank."""
        steps, scrapes = self._groundwork(counted, _tenants(local_state)), self._scrapes
        while await local_state.spare_time():
            async with self._working:
                if scrapes != self._scrapes:
                    return False
                with self._throttle.working(urgent=False):
                    until = time.monotonic() + _STEP_SECONDS
                    async for _ in steps:
                        if time.monotonic() > until:
                            break
                    else:
                        return sum(len(each.unranked) for each in counted.values()) > RANKED_A_ROUND
            await asyncio.sleep(self._throttle.wait_seconds)
        return False

    async def _groundwork(self, counted: Counted, tenants: Tenants) -> AsyncIterator[None]:
        """All that the next scrape would otherwise have to do, and the ranks that it would skip."""
        for _ in chain(updates(counted), self._triage.rank_oldest(counted)):
            yield
        for series in (self._relevance, self._tenants):
            async for _ in series.refresh(tenants):
                yield
        if not any(census.unranked for census in counted.values()):
            for _ in choose(counted, self._settings.max_exported_agents):
                yield
        for agent, view in exported(counted):
            if derived_of(agent, view).lines is None:
                self._agent_lines(agent, view)
                yield

    def _forget(self, _: object) -> None:
        self._rendering = None

    async def _render(self, local_state: LocalState) -> bytes:
        async with self._working:
            self._scrapes += 1
            chunks = await self._chunks(local_state)
            self._of_agents.next_scrape()
        text = BytesIO()  # In one go, a large fleet's would stall the stream.
        async for chunk in in_slices(chunks):
            text.write(chunk)
        return text.getvalue()

    async def _chunks(self, local_state: LocalState) -> Iterator[bytes]:
        # Nothing is awaited among these three: the rules take a partition's clock as proof that
        # its agents and tenants are in the same scrape.
        own = worker_text(local_state)
        counted = censuses(local_state.processors(AgentPartition, replaying=False))
        tenants = _tenants(local_state)

        await run_in_slices(updates(counted))
        cap = self._settings.max_exported_agents
        if left_out := max(0, sum(len(each.serving) for each in counted.values()) - cap):
            await run_in_slices(self._triage.rank_newest(counted), _RANKING_SECONDS)
        await run_in_slices(choose(counted, cap))
        relevance, unlisted = await self._relevance.text(tenants, cap)
        return chain(
            (own, unexported_text(left_out, unlisted)),
            await self._agent_text(exported(counted)),
            relevance,
            [each async for each in in_slices(count_text(counted))],
            await self._tenants.text(tenants),
            await self._override_text(exported(counted), tenants),
        )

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
        lasting = not (state.w and state.w.episode.below)  # whose seconds run on
        derived_of(agent, view).lines = compressed(lines) if lasting else b""
        return lines

    def _agent_figures(self, state: AgentState, view: View, model: Model[Any, Any, Any]) -> Any:
        own = getattr(state, model.key)
        if not (own and model.slow):
            return own and model.figures(own, view)
        # A name that was forgotten may return.
        key = model.key, state.tenant, state.agent, state.first_seen
        alarm = model.alarm and model.alarm(own, view)
        if (figures := self._of_agents.find(key, alarm)) is None:
            self._of_agents.keep(key, alarm, figures := model.figures(own, view) or {})
        return figures

    async def _override_text(self, agents: Iterable[Held], tenants: Tenants) -> list[bytes]:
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
    while True:
        try:
            await asyncio.sleep(0 if await prepare_scrape(local_state) else _ROUND_SECONDS)
        except Exception:
            log.exception("The next scrape could not be prepared, and may be slow.")
            await asyncio.sleep(_RETRY_SECONDS)


async def prepare_scrape(local_state: LocalState) -> bool:
    return await _exporter(local_state).prepare(local_state)


def _exporter(local_state: LocalState) -> _Exporter:
    return _exporters.setdefault(local_state, _Exporter(local_state.settings))


def _tenants(local_state: LocalState) -> Tenants:
    parts = local_state.processors(TenantPartition, replaying=False).values()
    return [(live, part.view) for part in parts for live in part.tenants.values()]
