"""The spells in which alerts fire."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fleetpulse.schemas.times import MINUTE_MS, SECOND_MS
from fleetpulse.scorers.catalog import ALERTS
from fleetpulse.scorers.incidents.declaration import OUTAGE
from fleetpulse.scorers.liveness import MASS_DORMANCY
from fleetpulse.scorers.model import NEVER

GROUP_WAIT_SECONDS, FLEET_WAIT_SECONDS = 30, 120
"""Alertmanager holds a new alert this long, so one that is inhibited meanwhile is never sent."""

Holding = set[tuple[str, str | None]]
"""The alerts whose expressions hold, each with its label's value if it has one."""


class Series(NamedTuple):
    alert: str
    tenant: str
    agent: str | None
    label: str | None = None
    """The channel, tool, error type or reason, for the alerts that have one."""


@dataclass
class Firing:
    start: int
    end: int = NEVER


Firings = dict[Series, list[Firing]]
"""Each list is in time order, and none is empty."""


class Ledger:
    """Turns what holds, given in time order, into firings."""

    def __init__(self) -> None:
        self._spells: defaultdict[Series, list[Firing]] = defaultdict(list)
        self._holding: dict[tuple[str, str | None, str], Holding] = {}

    def record(
        self, tenant: str, agent: str | None, model: str, holding: Holding, now: int
    ) -> None:
        """Replace what one model holds of one subject."""
        before = self._holding.get((tenant, agent, model), set())
        self._holding[tenant, agent, model] = holding
        for alert, label in sorted(before ^ holding):
            spells = self._spells[Series(alert, tenant, agent, label)]
            if (alert, label) in before:
                spells[-1].end = now
            elif spells and spells[-1].end == now:  # No scrape would see the gap.
                spells[-1].end = NEVER
            else:
                spells.append(Firing(now))

    def firings(self, until: int) -> Firings:
        """What Prometheus would have fired by `until`, less what Alertmanager inhibits."""
        fired = {series: _fired(series.alert, each, until) for series, each in self._spells.items()}
        unlabelled: Firings = defaultdict(list)
        for series, firings in fired.items():
            merged = unlabelled[series._replace(label=None)]
            merged[:] = sorted(merged + firings, key=lambda each: each.start)
        sent = {series: list(_uninhibited(series, fired, unlabelled)) for series in fired}
        return {series: firings for series, firings in sent.items() if firings}


def _fired(alert: str, spells: Sequence[Firing], until: int) -> list[Firing]:
    """Apply the rule's `for` and `keep_firing_for` to the spells in which its condition held."""
    pending_ms = ALERTS[alert].for_minutes * MINUTE_MS
    kept_ms = ALERTS[alert].keep_firing_minutes * MINUTE_MS
    firings: list[Firing] = []
    for spell in spells:
        start, end = spell.start + pending_ms, spell.end + kept_ms
        if start >= spell.end or start > until:
            continue
        if firings and start <= firings[-1].end:
            start = firings.pop().start
        firings.append(Firing(start, end if end <= until else NEVER))
    return firings


def _uninhibited(series: Series, fired: Firings, unlabelled: Firings) -> Iterator[Firing]:
    """One that was sent before its inhibitor began stands. Any other waits for that to end."""
    source = ALERTS[series.alert].inhibited_by
    if source in (MASS_DORMANCY, OUTAGE.alert):
        agent, wait_seconds = None, FLEET_WAIT_SECONDS
    else:
        agent, wait_seconds = series.agent, GROUP_WAIT_SECONDS
    inhibitors = unlabelled.get(Series(source.name, series.tenant, agent), []) if source else []
    for firing in fired[series]:
        sent_at = firing.start + wait_seconds * SECOND_MS
        begun = bisect_right(inhibitors, sent_at, key=lambda each: each.start)
        start = max(firing.start, inhibitors[begun - 1].end) if begun else firing.start
        if start < firing.end:
            yield replace(firing, start=start)
