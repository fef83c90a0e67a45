"""Which agents keep their series when there are more than `max_exported_agents`."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import chain, islice
from typing import Any

from fleetpulse.scorers.agent import AGENT_MODELS, AgentState
from fleetpulse.scorers.declaration import Model, crossed
from fleetpulse.scorers.liveness import DORMANT
from fleetpulse.scorers.model import View
from fleetpulse.streams.serve.derived import derived_of
from fleetpulse.streams.serve.metrics.counts import Serving
from fleetpulse.streams.serve.readmodel.throttle import CpuThrottle
from fleetpulse.streams.stages.agent_table import Agent
from fleetpulse.streams.stages.live_agent import Name
from fleetpulse.streams.stages.local_state import in_chunks, in_slices

Held = tuple[Agent, View]
Figures = Callable[[AgentState, View, Model[Any, Any, Any]], Any]

_CPU_SHARE = 0.1
_SCRAPE_SECONDS = 0.1  # that a scrape may spend on ranking
_SLICE_SECONDS = 0.005

# Silence comes after other urgent concerns, since mass dormancy needs no agent's own series.
URGENT, SILENT, TROUBLED, WELL = RANKS = range(4)

_ALERTING = sorted(
    (
        (SILENT if each is DORMANT else URGENT if each.urgency == "bad" else TROUBLED, model, each)
        for model in AGENT_MODELS.values()
        for each in model.concerns
        if each.alert
    ),
    key=lambda entry: entry[0],
)


class Triage:
    """Ranks are kept until an agent changes. Most are worked out between scrapes."""

    def __init__(self, figures: Figures) -> None:
        self._figures, self._throttle = figures, CpuThrottle(_CPU_SHARE)
        self._troubled: dict[Name, int] = {}
        """The last rank of each agent that was not well."""

    async def most_urgent(self, serving: Serving, cap: int) -> Iterator[Held]:
        until = time.monotonic() + _SCRAPE_SECONDS
        async for agent, view in in_slices(await self._unranked(serving)):
            if time.monotonic() < until:
                self._rank(agent, view)
            elif agent.liveness.dormancy:
                self._troubled.setdefault(agent.name, SILENT)
            elif agent.last_event:
                self._troubled.setdefault(agent.name, TROUBLED)
            else:
                break
        before, troubled = self._troubled, {}
        queues: list[list[Held]] = [[] for _ in RANKS]
        for part, agents in serving.items():
            async for some in in_chunks(agents):
                for agent in some:
                    if (rank := before.get(agent.name)) is not None:
                        troubled[agent.name] = rank
                        queues[rank].append((agent, part.view))
                    elif len(queues[WELL]) < cap:
                        queues[WELL].append((agent, part.view))
        self._troubled = troubled
        return islice(chain(*queues), cap)

    async def catch_up(self, serving: Serving, go_on: Callable[[], Awaitable[bool]]) -> bool:
        """Rank all that have changed, within a share of the CPU. False if it was cut short."""
        unranked = iter(await self._unranked(serving))
        for first in unranked:
            with self._throttle.working(urgent=False):
                until = time.monotonic() + _SLICE_SECONDS
                for agent, view in chain([first], unranked):
                    self._rank(agent, view)
                    if time.monotonic() > until:
                        break
            await asyncio.sleep(self._throttle.wait_seconds)
            if not await go_on():
                return False
        return True

    async def _unranked(self, serving: Serving) -> list[Held]:
        """Those that raised something most lately come first."""
        eventful: list[Held] = []
        quiet: list[Held] = []
        for part, agents in serving.items():
            view, today = part.view, part.view.today
            async for some in in_chunks(agents):
                for agent in some:
                    if (known := agent.derived) is None or not known.ranked or known.day != today:
                        (eventful if agent.last_event else quiet).append((agent, view))
        return sorted(eventful, key=lambda each: -each[0].last_event) + quiet

    def _rank(self, agent: Agent, view: View) -> None:
        """By the most urgent concern that an alert would raise, or is waiting to."""
        if (derived := derived_of(agent, view)).ranked:
            return
        derived.ranked, state, view = True, agent.state, view.of(*agent.name)
        figures = {}
        for place, model, concern in _ALERTING:
            if model not in figures:
                figures[model] = self._figures(state, view, model)
            if figures[model] and crossed(concern.when, figures[model], view.settings):
                self._troubled[agent.name] = place
                return
        self._troubled.pop(agent.name, None)
