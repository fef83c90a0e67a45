"""One partition of the tenant stage: tenants' actions, and their agents' summaries and reports.

It goes by the global watermark, so a tenant is never judged while any of its agents may lag.
"""

from collections.abc import Iterator, Sequence

from msgspec import MsgspecError

from fleetpulse.schemas.actions import TenantAction
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.forgetting import forget_tenant
from fleetpulse.scorers.incidents.reports import IN_ORDER
from fleetpulse.scorers.tenant import TenantState
from fleetpulse.streams.engine.interface import Record, Restored, Watermarks
from fleetpulse.streams.stages import feed, layout
from fleetpulse.streams.stages.base import Sinks, StagePartition
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.live_tenant import (
    LiveTenant,
    StoredMember,
    StoredTenant,
    decode_member,
    decode_tenant,
)

_MAX_RECALCULATIONS = 100  # that may wait for a stalled watermark
_BYTES_A_STEP = 64 * 1024  # a few milliseconds of work
_MAX_WAITING_REPORTS = 50_000
_EXPORT_MS = 5 * SECOND_MS  # Replicas export their spans up to this far apart.
_HOLD_MS = _EXPORT_MS + SECOND_MS
_REQUEST_MS = SECOND_MS  # A request to forget is written to all the partitions within this.


class TenantPartition(StagePartition[LiveTenant]):
    def __init__(self, context: StageContext, sinks: Sinks, restored: Restored) -> None:
        super().__init__(context, sinks, restored)
        self.tenants: dict[str, LiveTenant] = restored.store
        self.unpublished: set[str] = set()
        """Changed or gone since the read model last took them out."""
        self._timers: Timers[str] = Timers()
        # An ET-01 is followed up once the profiles that were sent before it are surely here.
        self._recalculations: Timers[str] = Timers()
        self._releases: Timers[str] = Timers()

        changelog = layout.Changelog(restored.entries)
        changelog.restore(
            "tenant", lambda value, name: self._restore(value, changelog.pages.get((name, None)))
        )
        changelog.restore("member", lambda value, name, _: self._join(name, decode_member(value)))
        for key, member in (restored.previews or {}).items():
            if member is not None:
                self._join(layout.parts_of(key)[1], member)

    def apply_in_steps(self, records: Sequence[Record], now: int, arrived: int) -> Iterator[None]:
        topic, size = self._sinks.tenant_feed, 0
        for record in records:
            if (size := size + len(record.value or b"")) > _BYTES_A_STEP:
                size = 0
                yield
            try:
                message = feed.decode(record.value or b"", topic)
            except (MsgspecError, UnicodeError):
                refusal = Refused("undecodable", "only workers may write to the tenant feed")
                original = feed.Original(self._number, record.offset, now, None, None)
                self._refuse(record.offset, original, refusal, topic)
                continue
            if isinstance(message, feed.ActionMessage):
                try:
                    self._take_action(message, record.offset, now)
                except Exception as error:
                    self._refuse(record.offset, message.original, error)
            elif live := self._addressee(message, record.offset):
                if isinstance(message, feed.Summaries):
                    self._take_summaries(live, message, now)
                elif isinstance(message, feed.Reports):
                    self._take_reports(live, message, now)
                else:
                    self._take_forgotten(live, message, now)

    def on_watermark(self, watermarks: Watermarks, now: int) -> None:
        self._move_view(watermarks.local)
        self._end_bursts(watermarks)
        for _, name in self._releases.pop(watermarks.global_):
            live = self.tenants[name]
            paused = watermarks.global_ < live.paused_until
            until = 0 if paused else _complete_until(live, watermarks)
            if reports := live.reports.release(until, IN_ORDER):
                self._changed(live, live.tenant.take(reports), now)
            self._releases.set(name, max(live.reports.due, watermarks.global_ + 1))
        for _, name in self._recalculations.pop(watermarks.global_):
            live = self.tenants[name]
            self._changed(live, live.tenant.recalculate(), now)
        for _, name in self._timers.pop(watermarks.global_):
            live = self.tenants[name]
            ready_at = live.ready_at(watermarks.connected_at)
            if ready_at > watermarks.global_:
                self._timers.set(name, ready_at)
            else:
                self._changed(live, live.tenant.advance(watermarks.global_), now)

    def close(self) -> None:
        for name in self.tenants:
            self._context.caps.count(name, None, -1)

    def _restore(self, value: bytes, pages: dict[str, bytes] | None) -> None:
        live = self._add(LiveTenant(decode_tenant(value), self._settings, pages))
        self._timers.set(live.name, live.tenant.due)
        self._releases.set(live.name, live.reports.due)
        if live.tenant.state.recalculations:
            self._recalculations.set(live.name, self.view.now + 1)

    def _join(self, tenant: str, member: StoredMember) -> None:
        # Its tenant is missing only if that entry was given up.
        live = self.tenants.get(tenant) or self._create(tenant)
        live.restore(member)

    def _addressee(
        self, message: feed.Summaries | feed.Reports | feed.Forgotten, offset: int
    ) -> LiveTenant | None:
        """None if the message has been taken before."""
        live = self.tenants.get(message.tenant)
        # A tenant is stored as soon as it is made, so in a replay a missing one was forgotten.
        if live is None and offset >= self._emitted and not isinstance(message, feed.Forgotten):
            # No cap here: the agent stage has admitted these agents, and with them their tenant.
            live = self._create(message.tenant)
        if live is None or offset <= live.offset:
            return None
        live.offset = offset
        return live

    def _take_summaries(self, live: LiveTenant, message: feed.Summaries, now: int) -> None:
        live.imported = max(live.imported, message.imported)
        for item in feed.unpack(message):
            live.update(item)
        live.tenant.notice(now)
        self._changed(live, [], now)

    def _take_forgotten(self, live: LiveTenant, message: feed.Forgotten, now: int) -> None:
        for agent in message.agents:
            live.remove(agent)
        if message.request:
            self._forget(live, message.request, message.home or live.scattered, now)
        if live.name in self.tenants:
            live.tenant.notice(now)
            self._changed(live, [], now)

    def _forget(self, live: LiveTenant, request: str, whole: bool, now: int) -> None:
        """A request comes from every partition, and must spare what an earlier one sent after it.

        So only the partition that brings the tenant's own actions forgets those. What comes of its
        agents is not judged again until the slowest partition has got past the request.
        """
        raised = forget_tenant(live.tenant, now, request, live.offset, whole)
        if deletes := whole or live.empty:
            self._delete(live, live.keys())
        announces = whole or (deletes and request != live.forgotten)
        self._emit((each for each in raised if each.resolves or announces), now)
        live.reset(whole)
        if live.empty:
            self._remove(live)
        else:
            live.forgotten = request if whole else live.forgotten
            live.paused_until = now + _REQUEST_MS
            self._outbox.urgent.add(live)

    def _take_reports(self, live: LiveTenant, message: feed.Reports, now: int) -> None:
        due = message.arrived + _HOLD_MS
        live.repartitioned |= message.repartitioned
        live.hold(message.items, due)
        self._releases.set(live.name, due)
        early = live.reports.shed(_MAX_WAITING_REPORTS, IN_ORDER)
        self._changed(live, live.tenant.take(early), now)

    def _take_action(self, message: feed.ActionMessage, offset: int, now: int) -> None:
        context = self._context
        action = context.decoder.decode(message.action, message.original.arrival)
        assert isinstance(action, TenantAction)
        live = self.tenants.get(action.tenant)
        if live is None:
            if offset < self._emitted:
                return  # a tenant is stored as soon as it is admitted, so this one was not
            context.caps.check(action.tenant, None)
            live = self._create(action.tenant)
        if offset <= live.offset:
            return
        live.offset = offset
        live.scattered |= message.original.partition != self._number
        if context.is_duplicate(live.ids, action, now, live.settings):
            return
        transitions = live.tenant.apply(action)
        context.counters.actions[type(action)] += 1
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
        self._note_burst(live, live.ids, live.settings)
        self._context.caps.count(live.name, None, +1)
        return live

    def _remove(self, live: LiveTenant) -> None:
        del self.tenants[live.name]
        for timers in (self._timers, self._recalculations, self._releases):
            timers.discard(live.name)
        self._context.caps.count(live.name, None, -1)
        (self.unpublished.add if self._settings.redis else self.unpublished.discard)(live.name)

    def _changed(self, live: LiveTenant, transitions: list[Transition], now: int) -> None:
        self._mark_changed(live, live.tenant.state, transitions, now)
        self._note_burst(live, live.ids, live.settings)
        self.unpublished.add(live.name)
        live.derived = None
        self._timers.set(live.name, live.tenant.due)


def _complete_until(live: LiveTenant, watermarks: Watermarks) -> int:
    """A repartitioned action waits in two queues. An import's first ones may not have shown yet."""
    if live.repartitioned or live.imported + _HOLD_MS > watermarks.repartitioned:
        return min(watermarks.global_, watermarks.repartitioned + _EXPORT_MS)
    return watermarks.global_
