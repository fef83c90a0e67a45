"""Which agents keep their series when there are more than `max_exported_agents`."""

from collections.abc import Callable, Iterator
from heapq import nlargest
from itertools import islice, zip_longest
from operator import itemgetter
from typing import Any

from fleetpulse.scorers.agent import AGENT_MODELS, AgentState
from fleetpulse.scorers.declaration import Model, crossed
from fleetpulse.scorers.liveness import DORMANT
from fleetpulse.scorers.model import View
from fleetpulse.streams.serve.metrics.census import RANKS, SILENT, TROUBLED, URGENT, Census, Counted
from fleetpulse.streams.stages.agent_table import Agent
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.live_agent import Name

Held = tuple[Agent, View]
Figures = Callable[[AgentState, View, Model[Any, Any, Any]], Any]

_NEWEST = 200  # of a partition's, which a scrape tries to rank
RANKED_A_ROUND = 2000  # of all, between scrapes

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
    """Ranks are kept until an agent changes. Both ways to renew them yield after each agent."""

    def __init__(self, figures: Figures) -> None:
        self._figures = figures

    def rank_newest(self, counted: Counted) -> Iterator[None]:
        """Those that raised something most lately, and then those that changed last."""
        newest: list[list[tuple[int, Name, AgentPartition]]] = []
        for part, census in counted.items():
            some = nlargest(_NEWEST, reversed(census.unranked.items()), key=itemgetter(1))
            newest.append([(event, name, part) for name, event in some])
            yield
        in_turn = [each for row in zip_longest(*newest) for each in row if each]
        for _, name, part in sorted(in_turn, key=lambda each: -each[0]):
            self._rank(name, part, counted[part])
            yield

    def rank_oldest(self, counted: Counted) -> Iterator[None]:
        for part, census in counted.items():
            for name in list(islice(census.unranked, RANKED_A_ROUND // len(counted) + 1)):
                self._rank(name, part, census)
                yield

    def _rank(self, name: Name, part: AgentPartition, census: Census) -> None:
        """By the most urgent concern that an alert would raise, or is waiting to."""
        if census.unranked.pop(name, None) is None or not (agent := part.agents.get(name)):
            return
        state, view = agent.state, part.view.of(*name)
        figures = {}
        for place, model, concern in _ALERTING:
            if model not in figures:
                figures[model] = self._figures(state, view, model)
            if figures[model] and crossed(concern.when, figures[model], view.settings):
                census.troubled[name] = place
                return
        census.troubled.pop(name, None)


def choose(counted: Counted, cap: int) -> Iterator[None]:
    """Fill each census's `exported`, the most urgent first. It yields every few milliseconds."""
    troubled = {census: dict(census.troubled) for census in counted.values()}
    chosen: dict[Census, list[Name]] = {census: [] for census in troubled}
    for rank in (*RANKS, None):
        for census, ranks in troubled.items():
            if rank is None:
                names = (name for name in census.serving if name not in ranks)
            else:
                names = (name for name, each in ranks.items() if each == rank)
            some = list(islice(names, cap))
            chosen[census] += some
            cap -= len(some)
            yield
    for census, some in chosen.items():
        census.exported = some


def exported(counted: Counted) -> Iterator[Held]:
    for part, census in counted.items():
        for name in census.exported:
            if agent := part.agents.get(name):
                yield agent, part.view
