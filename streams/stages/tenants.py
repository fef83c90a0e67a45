"""One partition of the tenant stage: tenants' own actions, and their agents' summaries.

It goes by the settled clock, so a tenant is never judged while any of its agents may lag.
"""

from collections.abc import Sequence
from time import monotonic

from fleetpulse.schemas.actions import TenantAction
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant import TenantState
from fleetpulse.streams.engine.interface import Clock, Record, Recovered
from fleetpulse.streams.stages import feed, layout
from fleetpulse.streams.stages.common import Shared
from fleetpulse.streams.stages.live_tenant import (
    LiveTenant,
    StoredTenant,
    decode_member,
    decode_tenant,
)

_MAX_RECALCULATIONS = 100  # that may wait for a clock that stands still


class TenantPartition:
    def __init__(self, shared: Shared, recovered: Recovered) -> None:
        self.tenants: dict[str, LiveTenant] = {}
        self.view = View(recovered.clock, shared.settings)
        self.loaded_at = monotonic()
        self.unpublished: set[LiveTenant] = set()
        """Changed since the read model last took them out."""
        self._shared, self._settings = shared, shared.settings
        self._outbox, self._answered = recovered.outbox, recovered.answered
        self._timers: Timers[str] = Timers()
        # An ET-01 is followed up once the profiles that were sent before it are surely here.
        self._recalculations: Timers[str] = Timers()

        entries = layout.Sorted(recovered.entries)
        for name, value in entries.values["tenant"]:
            pages = entries.pages.get((name, None))
            live = self._add(LiveTenant(decode_tenant(value), self._settings, pages))
            self._timers.set(live.name, live.tenant.due)
            if live.tenant.state.recalculations:
                self._recalculations.set(live.name, recovered.clock + 1)
        for name, value in entries.values["member"]:
            self.tenants[str(name)].restore(decode_member(value))

    def apply(self, records: Sequence[Record], now: int) -> None:
        for record in records:
            message = feed.decode(record.value or b"", self._shared.topics.tenant_feed)
            if isinstance(message, feed.Summaries):
                self._take_summaries(message, record.offset, now)
                continue
            try:
                self._take_action(message, record.offset, now)
            except Exception as error:
                if record.offset >= self._answered:
                    self._outbox.outputs.append(self._shared.dead_letter(message.original, error))

    def tick(self, clock: Clock, now: int) -> None:
        self.view = View(clock.own, self._settings)
        for _, name in self._recalculations.pop(clock.settled):
            live = self.tenants[name]
            self._changed(live, live.tenant.recalculate(), now)
        for _, name in self._timers.pop(clock.settled):
            live = self.tenants[name]
            ready_at = live.ready_at(clock.since, self._settings)
            if ready_at > clock.settled:
                self._timers.set(name, ready_at)
            else:
                self._changed(live, live.tenant.advance(clock.settled), now)

    def report(self) -> int:
        return 0

    def close(self) -> None:
        for name in self.tenants:
            self._shared.census.count(name, None, -1)

    def _take_summaries(self, message: feed.Summaries, offset: int, now: int) -> None:
        # No cap here: the agent stage has admitted these agents, and with them their tenant.
        live = self.tenants.get(message.tenant) or self._create(message.tenant)
        if offset <= live.offset:
            return
        live.offset, live.imported = offset, max(live.imported, message.imported)
        for news in feed.unpack(message):
            live.update(news)
        live.tenant.notice(now)
        self._changed(live, [], now)

    def _take_action(self, message: feed.TenantAct, offset: int, now: int) -> None:
        shared = self._shared
        action = shared.decoder.decode(message.action, message.original.arrival)
        assert isinstance(action, TenantAction)
        live = self.tenants.get(action.tenant)
        if live is None:
            if offset < self._answered:
                return  # a tenant is stored as soon as it is admitted, so this one was not
            shared.census.check(action.tenant, None)
            live = self._create(action.tenant)
        if offset <= live.offset:
            return
        live.offset = offset
        if shared.is_repeat(live.ids, action, now // DAY_MS):
            return
        transitions = live.tenant.apply(action)
        shared.counters.actions[type(action)] += 1
        if waiting := len(live.tenant.state.recalculations):
            self._recalculations.set(live.name, now)
            if waiting > _MAX_RECALCULATIONS:
                transitions += live.tenant.recalculate()
        live.tenant.notice(now)
        self._changed(live, transitions, now)

    def _create(self, name: str) -> LiveTenant:
        live = self._add(LiveTenant(StoredTenant(TenantState(tenant=name)), self._settings))
        self._outbox.urgent.add(live)
        return live

    def _add(self, live: LiveTenant) -> LiveTenant:
        self.tenants[live.name] = live
        self._shared.census.count(live.name, None, +1)
        return live

    def _changed(self, live: LiveTenant, transitions: list[Transition], now: int) -> None:
        self._outbox.changed.add(live)
        self.unpublished.add(live)
        self._shared.count_overflow(live.tenant.state)
        self._timers.set(live.name, live.tenant.due)
        if transitions:
            self._outbox.outputs += [self._shared.transition(each, now) for each in transitions]
            self._outbox.urgent.add(live)
