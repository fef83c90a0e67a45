"""Transitions in, notices out: what one channel is to be told, and when. No I/O and no clock.

A condition waits a little, so that those which begin together make one notice. One that is muted,
inhibited or not severe enough goes on waiting, and is told if it is still open when that changes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from fleetpulse.schemas.events import Transition, is_old
from fleetpulse.schemas.mutes import Mutes
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.notify import Severity
from fleetpulse.schemas.times import MINUTE_MS, SECOND_MS
from fleetpulse.scorers.incidents.declaration import OUTAGE
from fleetpulse.scorers.liveness import DORMANT, MASS_AGENTS, MASS_DORMANCY
from fleetpulse.streams.notify.conditions import (
    ALERTING,
    POOLED,
    Condition,
    concern_opened,
    resolved_ids,
)
from fleetpulse.streams.notify.inhibition import FAILING, TOOL_FAILING, Inhibition

# In multiples of `notify_wait_seconds`. Crashes wait longer, for the outage that they may be.
_WAITS = {OUTAGE.name: 0, FAILING: 2, TOOL_FAILING: 2}
_LONGEST = 3
"""Each newcomer starts its group's wait again, up to this many waits in all."""
SETTLE_WAITS = 10
"""The stragglers of an outage, or of a large group, get this long."""
_TOGETHER_MS = 10 * MINUTE_MS
_TENANT_LAG_MS = 5 * MINUTE_MS  # A tenant's figure follows its agent's, which explains it so long.


class Notice(NamedTuple):
    key: str
    """The same for a notice and for those that resolve it."""
    conditions: Sequence[Condition]
    """Of one tenant and one concern, the oldest first."""
    severity: Severity = "warning"
    resolution: bool = False
    others: Sequence[Condition] = ()
    """Those that it inhibits; or, of a resolution, those that are still open."""


class Tracker:
    def __init__(self, settings: Settings, started: int, held: Iterable[Condition] = ()) -> None:
        """What was over before the channel `started` is no news."""
        self.conditions = {each.opened.id: each for each in held}
        self.changed: set[str] = set()
        """The ids of those that changed or left, until whoever stores them empties it."""
        self._settings, self._started = settings, started
        self._wait_ms = round(settings.notify_wait_seconds * SECOND_MS)

    def add(self, transition: Transition, now: int, late: bool = False) -> None:
        """A `late` one is old only because its worker was behind. Repeats are harmless."""
        settings = self._settings
        for id in resolved_ids(transition):
            if (held := self.conditions.get(id)) and not held.closed:
                held.closed, held.closed_seen = transition, now
                self.changed.add(id)
                if not held.notice and self._before_start(transition):
                    held.done = now
        own = settings.of(transition.tenant, transition.agent)
        imported = not late and is_old(transition, own.import_age_seconds)
        concern = concern_opened(transition)
        if not (concern and self._wants(transition)) or transition.id in self.conditions:
            return
        if concern in POOLED or not imported:
            condition = Condition(concern, transition, now, imported)
            self.conditions[transition.id] = condition
            if condition.momentary and self._before_start(transition):
                condition.done = now
            self.changed.add(transition.id)

    def due(self, now: int, mutes: Mutes) -> list[Notice]:
        """The gravest first. Each comes again until `told` is called with it."""
        for id, each in list(self.conditions.items()):
            kept_ms = max(SETTLE_WAITS * self._wait_ms, _TENANT_LAG_MS * (each.concern in POOLED))
            if each.done and now > each.done + kept_ms:
                del self.conditions[id]
                self.changed.add(id)
        notices = [*self._resolutions(now), *self._openings(now, mutes)]
        return sorted(notices, key=lambda each: -_rank(each.severity))

    def told(self, notice: Notice, now: int) -> None:
        for each in notice.conditions:
            if not notice.resolution:
                each.notice, each.peers = notice.key, len(notice.conditions)
            if notice.resolution or each.momentary:
                each.done = now
            self.changed.add(each.opened.id)

    def _openings(self, now: int, mutes: Mutes) -> Iterator[Notice]:
        inhibition = Inhibition(self.conditions.values(), self._wait_ms)
        groups: dict[tuple[str, str], list[Condition]] = defaultdict(list)
        inhibited: dict[str, list[Condition]] = defaultdict(list)
        crowded: set[tuple[str, str]] = set()
        for each in self.conditions.values():
            event = each.opened
            if each.peers >= MASS_AGENTS and now - each.seen < _TOGETHER_MS and not each.closed:
                crowded.add((event.tenant, each.concern))
            if each.notice or each.done:
                continue
            if not self._wants(event):  # It came with a backup, or under other settings.
                each.done = now
                self.changed.add(event.id)
            elif each.imported or mutes.covering(event.tenant, event.agent, each.concern, now):
                self._pass_over([each], now)
            elif graver := inhibition.inhibitor(each):
                inhibited[graver.opened.id].append(each)
                self._pass_over([each], now)
            else:
                groups[event.tenant, each.concern].append(each)
        for group, members in groups.items():
            if now < self._ready_at(members, group in crowded):
                continue
            members.sort(key=lambda each: each.opened.time)
            severity = severity_of(members)
            if _rank(severity) < _rank(self._settings.notify_severity):
                self._pass_over(members, now)
                continue
            others = [other for each in members for other in inhibited[each.opened.id]]
            yield Notice(members[0].opened.id, members, severity, others=others)

    def _ready_at(self, members: Sequence[Condition], crowded: bool) -> int:
        seen = [each.seen for each in members]
        if crowded:
            return min(seen) + SETTLE_WAITS * self._wait_ms
        wait_ms = _WAITS.get(members[0].concern, 1) * self._wait_ms
        return min(max(seen) + wait_ms, min(seen) + _LONGEST * wait_ms)

    def _resolutions(self, now: int) -> Iterator[Notice]:
        """A mute holds none back, or whoever was told would never hear the end."""
        told: dict[str, list[Condition]] = defaultdict(list)
        for each in self.conditions.values():
            if each.notice and not each.done:
                told[each.notice].append(each)
        for key, members in told.items():
            closed = sorted((c for c in members if c.closed), key=lambda c: c.opened.time)
            still = [each for each in members if not each.closed]
            settle_ms = SETTLE_WAITS * self._wait_ms if still else 0
            if closed and now >= min(each.closed_seen for each in closed) + settle_ms:
                yield Notice(key, closed, severity_of(closed), True, still)

    def _pass_over(self, conditions: Iterable[Condition], now: int) -> None:
        for each in conditions:
            if each.closed or each.momentary:
                each.done = now
                self.changed.add(each.opened.id)

    def _wants(self, transition: Transition) -> bool:
        tenants = self._settings.notify_tenants
        return not tenants or transition.tenant in tenants

    def _before_start(self, transition: Transition) -> bool:
        return (transition.emitted or transition.time) < self._started


def severity_of(group: Sequence[Condition]) -> Severity:
    """That of the concern's alert, but many agents that fall silent together are graver."""
    newest, alert = group[-1], ALERTING[group[-1].concern].alert
    together = {c.opened.agent for c in group if newest.opened.time - c.opened.time <= _TOGETHER_MS}
    if newest.concern == DORMANT.name and len(together) >= MASS_AGENTS:
        alert = MASS_DORMANCY
    return alert.severity if alert else "warning"


def _rank(severity: Severity) -> int:
    return get_args(Severity).index(severity)
