"""Relevance, which a tenant works out for its agents. It moves by the day, so it is kept."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import AsyncIterator, Iterable
from functools import partial
from itertools import chain
from math import inf, isnan, nan
from weakref import WeakKeyDictionary

from fleetpulse.scorers.catalog import RELEVANCE
from fleetpulse.scorers.model import View
from fleetpulse.scorers.relevance import Yardstick
from fleetpulse.scorers.tenant import Tenant
from fleetpulse.streams.engine.slices import Slices, in_slices
from fleetpulse.streams.serve.large_tenants import over_agents, read_tenant
from fleetpulse.streams.serve.metrics.rotation import MAX_AGE_SCRAPES
from fleetpulse.streams.serve.metrics.tenants import Tenants
from fleetpulse.streams.serve.metrics.text import PREFIX, header, labels_of
from fleetpulse.streams.stages.live_tenant import LiveTenant

_PER_SCRAPE, _SORTED_AT_ONCE = 1000, 5000


class _Roster:
    """One tenant's. Each column is a gauge, with NaN for no value; the first is the score."""

    def __init__(self) -> None:
        self.version = -1
        self.names: list[str] = []
        self.columns = [array("d") for _ in RELEVANCE.gauges]
        self.ranked = array("d")
        """The scores in order, with infinity for none."""
        self.cursor = 0
        """Where its refresh goes on."""
        self.yardstick: Yardstick | None = None
        """It serves until a scrape has been made, or for the whole of a turn that takes several."""
        self._order = array("I")
        self._lines: tuple[int, list[bytes]] | None = None

    def follow(self, view: View, tenant: Tenant) -> None:
        """Take in who has joined and left."""
        places = {name: place for place, name in enumerate(self.names)}
        self.version, self.names = tenant.roster_changes, list(tenant.roster())
        before = [places.get(name, -1) for name in self.names]
        self.columns = [
            array("d", [nan if place < 0 else column[place] for place in before])
            for column in self.columns
        ]
        self.refresh([place for place, was in enumerate(before) if was < 0], view, tenant)

    def refresh(self, places: Iterable[int], view: View, tenant: Tenant) -> None:
        roster = tenant.roster()
        if self.yardstick and self.yardstick.today != view.today:
            self.yardstick = None
        for place in places:
            self.yardstick = self.yardstick or tenant.yardstick(view.today)
            usage = roster.get(name := self.names[place])
            own = tenant.yardstick_of(name, self.yardstick)
            figures = usage and RELEVANCE.figures((own, usage), view)
            for column, gauge in zip(self.columns, RELEVANCE.gauges, strict=True):
                value = gauge.read(figures, own.settings) if figures else None
                column[place] = value if isinstance(value, float | int) else nan
        scores = [inf if isnan(each) else each for each in self.columns[0]]
        order = sorted(range(len(scores)), key=scores.__getitem__)
        self.ranked = array("d", [scores[place] for place in order])
        self._order, self._lines = array("I", order), None

    async def lines(self, tenant: str, count: int) -> list[bytes]:
        """For each gauge, of the lowest scores."""
        if self._lines is None or self._lines[0] != count:
            self._lines = count, await over_agents(count, partial(self._written, tenant, count))
        return self._lines[1]

    def _written(self, tenant: str, count: int) -> list[bytes]:
        known = [(place, labels_of(tenant, self.names[place])) for place in self._order[:count]]
        families = (
            [
                f"{PREFIX}agent_{gauge.name}{{{labels}}} {values[place]!r}\n"
                for place, labels in known
                if not isnan(values[place])
            ]
            for gauge, values in zip(RELEVANCE.gauges, self.columns, strict=True)
        )
        return ["".join(lines).encode() for lines in families]


class RelevanceSeries:
    def __init__(self) -> None:
        self._rosters: WeakKeyDictionary[LiveTenant, _Roster] = WeakKeyDictionary()
        """The one that was refreshed longest ago comes first."""
        self._owed = 0
        """How many are to be refreshed before the next scrape."""

    async def refresh(self, tenants: Tenants) -> AsyncIterator[None]:
        """All newcomers, and some of the others in turn. It may be left at any yield."""
        views, rosters = dict(tenants), self._rosters
        for live, view in tenants:
            roster = rosters.get(live) or rosters.setdefault(live, _Roster())
            if roster.version != live.tenant.roster_changes:
                await read_tenant(live.tenant, partial(roster.follow, view))
                yield
        for live, roster in list(rosters.items()) if self._owed else ():
            if live in views and self._owed:
                turn = range(roster.cursor, min(len(roster.names), roster.cursor + self._owed))
                self._owed, roster.cursor = self._owed - len(turn), turn.stop
                if roster.cursor >= len(roster.names):
                    roster.cursor, rosters[live] = 0, rosters.pop(live)
                await read_tenant(live.tenant, partial(roster.refresh, turn, views[live]))
                yield
        self._owed = 0

    async def text(self, tenants: Tenants, cap: int) -> tuple[list[bytes], int]:
        """Of the lowest scores, with the number of agents that the cap left out."""
        slices = Slices()
        async for _ in self.refresh(tenants):
            await slices.pause_if_due()
        rosters = [(live.name, self._rosters[live]) for live, _ in tenants]
        for _, roster in rosters:
            if not roster.cursor:
                roster.yardstick = None
        total = sum(len(each.names) for _, each in rosters)
        self._owed = max(_PER_SCRAPE, total // MAX_AGE_SCRAPES)
        cut = await _cut([each for _, each in rosters], cap) if total > cap else inf
        under = [bisect_left(each.ranked, cut) for _, each in rosters]
        room = cap - sum(under)
        families = [[header(f"agent_{each.name}", each.help)] for each in RELEVANCE.gauges]
        async for (name, roster), count in in_slices(zip(rosters, under, strict=True)):
            ties = min(room, bisect_right(roster.ranked, cut) - count)
            room -= ties
            if count + ties:
                written = await roster.lines(name, count + ties)
                for family, lines in zip(families, written, strict=True):
                    family.append(lines)
        return list(chain(*families)), max(0, total - cap)


async def _cut(rosters: Iterable[_Roster], cap: int) -> float:
    """The lowest score that is left out, in whole or in part."""
    lowest: list[float] = []
    cut = inf
    async for roster in in_slices(rosters):
        lowest += roster.ranked[: min(cap + 1, bisect_left(roster.ranked, cut))]
        if len(lowest) > cap + _SORTED_AT_ONCE:
            lowest = sorted(lowest)[: cap + 1]
            cut = lowest[cap]
    return sorted(lowest)[cap] if len(lowest) > cap else inf
