"""The spells in which alerts fire."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fleetpulse.schemas.times import MINUTE_MS, SECOND_MS
from fleetpulse.scorers.model import NEVER
from fleetpulse.streams.tools.backtest import rules
from fleetpulse.streams.tools.backtest.conditions import Condition, Verdicts


class Series(NamedTuple):
    alert: str
    tenant: str
    agent: str | None
    label: str | None = None
    """The channel or the reason, for the alerts that have one."""


@dataclass
class Firing:
    start: int
    end: int = NEVER


Firings = dict[Series, list[Firing]]
"""Each list is in time order, and none is empty."""


class Ledger:
    """Turns verdicts, given in time order, into firings."""

    def __init__(self) -> None:
        self._spells: defaultdict[Series, list[Firing]] = defaultdict(list)
        self._holding: defaultdict[tuple[str, str | None], set[Condition]] = defaultdict(set)

    def record(self, tenant: str, agent: str | None, verdicts: Verdicts, now: int) -> None:
        holding = self._holding[tenant, agent]
        for condition, holds in verdicts.items():
            if holds == (condition in holding):
                continue
            holding ^= {condition}
            alert, label = (condition, None) if isinstance(condition, str) else condition
            spells = self._spells[Series(alert, tenant, agent, label)]
            if holds and spells and spells[-1].end == now:  # No scrape would see the gap.
                spells[-1].end = NEVER
            elif holds:
                spells.append(Firing(now))
            else:
                spells[-1].end = now

    def clear(self, tenant: str, agent: str, now: int) -> None:
        self.record(tenant, agent, dict.fromkeys(self._holding[tenant, agent], False), now)

    def firings(self, until: int) -> Firings:
        """What Prometheus would have fired by `until`, less what Alertmanager inhibits."""
        fired = {series: _fired(series.alert, each, until) for series, each in self._spells.items()}
        sent = {series: list(_uninhibited(series, fired)) for series in fired}
        return {series: firings for series, firings in sent.items() if firings}


def _fired(alert: str, spells: Sequence[Firing], until: int) -> list[Firing]:
    """Apply the rule's `for` and `keep_firing_for` to the spells in which its condition held."""
    pending_ms = rules.FOR_MINUTES.get(alert, 0) * MINUTE_MS
    kept_ms = rules.KEEP_FIRING_MINUTES.get(alert, 0) * MINUTE_MS
    firings: list[Firing] = []
    for spell in spells:
        start, end = spell.start + pending_ms, spell.end + kept_ms
        if start >= spell.end or start > until:
            continue
        if firings and start <= firings[-1].end:
            start = firings.pop().start
        firings.append(Firing(start, end if end <= until else NEVER))
    return firings


def _uninhibited(series: Series, fired: Firings) -> Iterator[Firing]:
    """One that was sent before its inhibitor began stands. Any other waits for that to end."""
    source = rules.INHIBITED_BY.get(series.alert, "")
    if source == rules.MASS_DORMANCY:
        agent, wait_seconds = None, rules.DORMANT_WAIT_SECONDS
    else:
        agent, wait_seconds = series.agent, rules.GROUP_WAIT_SECONDS
    inhibitors = fired.get(Series(source, series.tenant, agent), [])
    for firing in fired[series]:
        sent_at = firing.start + wait_seconds * SECOND_MS
        begun = bisect_right(inhibitors, sent_at, key=lambda each: each.start)
        start = max(firing.start, inhibitors[begun - 1].end) if begun else firing.start
        if start < firing.end:
            yield replace(firing, start=start)
