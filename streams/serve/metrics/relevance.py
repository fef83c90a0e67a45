"""Relevance, which a tenant works out for its agents. It moves by the day, so it is kept."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from math import inf, isnan, nan
from operator import methodcaller

from fleetpulse.scorers.catalog import RELEVANCE
from fleetpulse.scorers.model import View
from fleetpulse.streams.serve.metrics.rotation import MAX_AGE_SCRAPES
from fleetpulse.streams.serve.metrics.text import PREFIX, header, labels_of
from fleetpulse.streams.serve.readmodel.local import read_tenant
from fleetpulse.streams.stages.live_tenant import LiveTenant
from fleetpulse.streams.stages.local_state import in_slices

_PER_SCRAPE = 1000


class _Roster:
    """One tenant's. Each column is a gauge, with NaN for no value; the first is the score."""

    def __init__(self) -> None:
        self.version = -1
        self.names: list[str] = []
        self.columns = [array("d") for _ in RELEVANCE.gauges]
        self.cursor = 0
        """Where its refresh goes on."""

    def follow(self, live: LiveTenant) -> list[int]:
        """Take in who has joined and left. Return the places of the newcomers."""
        if self.version == live.tenant.roster_changes:
            return []
        places = {name: place for place, name in enumerate(self.names)}
        self.version, self.names = live.tenant.roster_changes, list(live.tenant.roster())
        before = [places.get(name, -1) for name in self.names]
        self.columns = [
            array("d", [nan if place < 0 else column[place] for place in before])
            for column in self.columns
        ]
        return [place for place, was in enumerate(before) if was < 0]

    async def refresh(self, places: Iterable[int], live: LiveTenant, view: View) -> None:
        tenant = live.tenant
        yardstick = await read_tenant(tenant, methodcaller("yardstick", view.today))
        async for place in in_slices(places):
            member = tenant.members.get(name := self.names[place])
            usage = member and member.summary.roster_usage
            own = tenant.yardstick_of(name, yardstick)
            figures = usage and RELEVANCE.figures((own, usage), view)
            for column, gauge in zip(self.columns, RELEVANCE.gauges, strict=True):
                value = gauge.read(figures, own.settings) if figures else None
                column[place] = value if isinstance(value, float | int) else nan


class RelevanceSeries:
    def __init__(self) -> None:
        self._rosters: dict[LiveTenant, _Roster] = {}
        """The one that was refreshed longest ago comes first."""

    async def text(
        self, tenants: Sequence[tuple[LiveTenant, View]], cap: int
    ) -> tuple[list[bytes], int]:
        """Of the lowest scores, with the number of agents that the cap left out."""
        total = await self._refresh(dict(tenants))
        cut, room = self._cut(total, cap), cap
        families = [[header(f"agent_{each.name}", each.help)] for each in RELEVANCE.gauges]
        for take in (cut.__gt__, cut.__eq__) if total > cap else (lambda _: True,):
            async for live, roster in in_slices(list(self._rosters.items())):
                scores = (inf if isnan(each) else each for each in roster.columns[0])
                places = [place for place, score in enumerate(scores) if take(score)][:room]
                room -= len(places)
                known = [(place, labels_of(live.name, roster.names[place])) for place in places]
                for family, gauge, values in zip(
                    families, RELEVANCE.gauges, roster.columns, strict=True
                ):
                    lines = [
                        f"{PREFIX}agent_{gauge.name}{{{labels}}} {values[place]!r}\n"
                        for place, labels in known
                        if not isnan(values[place])
                    ]
                    family.append("".join(lines).encode())
                if not room:
                    break
        return list(chain(*families)), max(0, total - cap)

    async def _refresh(self, views: dict[LiveTenant, View]) -> int:
        """All newcomers, and some of the others in turn. Return how many there are."""
        held = {live: roster for live, roster in self._rosters.items() if live in views}
        held |= {live: _Roster() for live in views if live not in held}
        due = max(_PER_SCRAPE, sum(len(each.names) for each in held.values()) // MAX_AGE_SCRAPES)
        async for live, roster in in_slices(list(held.items())):
            newcomers = roster.follow(live)
            turn = range(roster.cursor, min(len(roster.names), roster.cursor + due))
            due, roster.cursor = due - len(turn), turn.stop
            if roster.cursor >= len(roster.names):
                roster.cursor, held[live] = 0, held.pop(live)
            if newcomers or turn:
                await roster.refresh({*newcomers, *turn}, live, views[live])
        self._rosters = held
        return sum(len(each.names) for each in held.values())

    def _cut(self, total: int, cap: int) -> float:
        """The lowest score that is left out, in whole or in part."""
        if total <= cap:
            return inf
        scores = chain(*(each.columns[0] for each in self._rosters.values()))
        known = sorted([each for each in scores if each == each])
        return known[cap] if cap < len(known) else inf
