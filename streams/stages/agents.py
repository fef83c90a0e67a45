"""One partition of the agent stage.

It applies the actions that `Router` queues for its agents, and fires their deadlines. The tenant
stage is sent a summary of each agent that changed, and its reports.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, repeat
from operator import attrgetter, itemgetter

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.agent import advance, rejudge, step
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.forgetting import forget_agent
from fleetpulse.scorers.incidents.reports import MAX_REPORTS
from fleetpulse.scorers.model import NEVER
from fleetpulse.streams.engine.interface import (
    Record,
    Restored,
    RetryLater,
    Watermarks,
)
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.stages import feed
from fleetpulse.streams.stages.agent_table import AGENTS_AT_ONCE, AgentTable
from fleetpulse.streams.stages.base import Sinks, StagePartition, partition_of
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.feed import Original
from fleetpulse.streams.stages.flushes import Feeder, Flushed
from fleetpulse.streams.stages.live_agent import LiveAgent, Name, Seen, WaitingActions, wake_at
from fleetpulse.streams.stages.packed_agent import PackedAgent
from fleetpulse.streams.stages.routing import RECORDS_A_STEP, Pace, Queue, Routed, Router

_HOLD_MS = SECOND_MS  # What a sender sends at once reaches all its partitions within this.
_MAX_WAITING = 10_000
_REPORTS_AT_ONCE = MAX_REPORTS // 2
_FORGOTTEN_AT_ONCE = 200
_HELD = -1  # for the offset of an action that has waited
_name, _time, _own = attrgetter("name"), attrgetter("time"), attrgetter("own")

_Raised = list[tuple[int, Transition]]
"""Each with the offset of its action."""


class AgentPartition(StagePartition[LiveAgent]):
    def __init__(self, context: StageContext, sinks: Sinks, restored: Restored) -> None:
        super().__init__(context, sinks, restored)
        flushed = Flushed.restore(restored.entries, self._settings)
        self._feeder = Feeder(flushed, restored.outbox, sinks.tenant_feed, context.partitions)
        self._table = AgentTable(restored, self._settings, self._watch, not flushed.round)
        self.agents = self._table.agents
        self.changes: dict[str, dict[Name, None]] = {}
        """For each reader that has asked: who has changed or gone since it last took them out."""
        self._router = Router(context, restored, sinks.actions, self._table, self._feeder)
        self._uptime = restored.uptime
        # By `repartitioned`: those agents go by the global watermark, the others by the local one.
        self._timers: tuple[Timers[Name], ...] = (Timers(), Timers())
        self._releases: tuple[Timers[Name], ...] = (Timers(), Timers())
        # Not the restored watermark: the records that are replayed arrived before that.
        self._watermarks = Watermarks(0, 0, 0, 0)
        self._timers_left = False
        self._restore(restored)

    def apply_in_steps(self, records: Sequence[Record], now: int, arrived: int) -> Iterator[None]:
        start = 0
        while start < len(records):
            batch = Routed(records, start, self._number, now, self._uptime.lead)
            yield from self._apply(batch, now, arrived)
            if batch.request:
                record = records[batch.end]
                self._obey(batch.request, record.offset, min(batch.arrival(record), now), now)
            start = batch.end + 1

    def on_watermark(self, watermarks: Watermarks, now: int) -> None:
        self._move_view(watermarks.local)
        self._watermarks = watermarks
        self._end_bursts(watermarks)
        for repartitioned, releases in enumerate(self._releases):
            for _, name in releases.pop(time := watermarks[repartitioned]):
                if (agent := self._table.live(name)).repartitioned == repartitioned:
                    self._release(agent, time, now)
        self._fire_timers(now)

    def flush(self) -> Iterator[int]:
        for count in self._feeder.flush(self._table, self.view):
            self._timers_left = True  # New settings may have made some of these due.
            yield count

    def resume(self, now: int) -> bool:
        if left := self._timers_left:
            self._fire_timers(now)
        return left

    def tidy(self, now: int) -> bool:
        return self._table.tidy(now)

    def check(self) -> None:
        """Decode every agent now, and not when it is next needed."""
        for name in self.agents:
            self._table.pack(self._table.live(name))

    def close(self) -> None:
        self._table.close()
        for tenant, count in Counter(map(itemgetter(0), self.agents)).items():
            self._context.caps.count(tenant, "", -count)

    def _restore(self, restored: Restored) -> None:
        settings = self._settings
        for agent in self._table.restore(restored.previews):
            name = agent.name
            due = wake_at(agent.due, agent.liveness, agent.arrived, settings.of(*name))
            self._timers[agent.repartitioned].set(name, due)
            self._feeder.restore(name, agent.round)
            if agent.waiting:
                self._table.live(name)
        for tenant, count in Counter(map(itemgetter(0), self.agents)).items():
            self._context.caps.count(tenant, "", count)

    def _watch(self, agent: LiveAgent) -> None:
        """It has just been unpacked."""
        self._note_burst(agent, agent.ids, agent.settings)
        self._timers[agent.repartitioned].set(agent.name, agent.wake_at)
        if agent.waiting:
            self._releases[agent.repartitioned].set(agent.name, agent.waiting.due)

    def _fire_timers(self, now: int) -> None:
        """Unpacking and forgetting are slow, so what is left of them waits for `resume`."""
        slow, idle, watermarks = 0, [], self._watermarks
        for repartitioned, timers in enumerate(self._timers):
            time = watermarks[repartitioned]
            seen = Seen(time, watermarks.connected_at, self._uptime, now)
            for _, name in timers.pop(time):
                slow += type(self.agents[name]) is PackedAgent
                agent = self._table.live(name)
                # What waits may end a silence. Its release sets the timer again.
                if agent.repartitioned == repartitioned and not agent.waiting:
                    ready_at, forgotten_at = agent.ready_at(seen), agent.forgotten_at(seen)
                    timers.discard(name)
                    if agent.misjudged:
                        agent.misjudged = False
                        raised = rejudge(agent.state, time - agent.trail(), agent.settings)
                        self._changed(agent, raised, now)
                    elif ready_at <= time:
                        raised = advance(agent.state, time - agent.trail(), agent.settings)
                        self._changed(agent, raised, now)
                    elif forgotten_at <= time:
                        idle.append(agent)
                    else:
                        timers.set(name, min(ready_at, forgotten_at))
                if slow + len(idle) >= AGENTS_AT_ONCE:
                    break
        self._timers_left = slow + len(idle) >= AGENTS_AT_ONCE
        self._forget(idle, None, now, now)

    def _obey(self, request: Forget, offset: int, asked: int, now: int) -> None:
        """It is dated when it was `asked`, so that its reports precede those of later actions."""
        if offset < self._emitted:  # The deletion was committed with its transitions.
            return
        tenant, agent = request.tenant, request.agent
        if agent is None:
            names = list(islice((n for n in self.agents if n[0] == tenant), _FORGOTTEN_AT_ONCE + 1))
        else:
            names = [(tenant, agent)] if (tenant, agent) in self.agents else []
        agents = [self._table.live(name) for name in names[:_FORGOTTEN_AT_ONCE]]
        self._forget(agents, request.id, asked, now)
        if len(names) > _FORGOTTEN_AT_ONCE:
            raise RetryLater(offset)
        if agent is None:
            home = partition_of(tenant, None, self._context.partitions) == self._number
            self._feeder.send(tenant, feed.encode(feed.Forgotten(tenant, [], request.id, home)))

    def _forget(self, agents: list[LiveAgent], request: str | None, time: int, now: int) -> None:
        for tenant, group in groupby(sorted(agents, key=_name), lambda each: each.name[0]):
            gone = list(group)
            for agent in gone:
                self._emit(forget_agent(agent.state, time, agent.settings, request), now)
                self._delete(agent, agent.keys())
                name = agent.name
                del self.agents[name]
                self._context.caps.count(*name, -1)
                for timers in (*self._timers, *self._releases):
                    timers.discard(name)
                self._feeder.unflushed.pop(name, None)
                for changed in self.changes.values():
                    changed[name] = None
                agent.arrived, agent.age = now, 0
            self._feeder.tell(tenant, gone, self.view)
            self._feeder.send(
                tenant, feed.encode(feed.Forgotten(tenant, [a.name[1] for a in gone]))
            )

    def _apply(self, batch: Routed, now: int, arrived: int) -> Iterator[None]:
        yield from self._router.route(batch, self._refuse)
        # Agent by agent, since most of a step's time goes on getting its state into the cache.
        raised, pace = _Raised(), Pace()
        for agent, queue in batch.queues.items():
            agent.offset = queue.offsets[-1]
            self._hear(agent, queue, arrived)
            actions, offsets = queue.actions, iter(queue.offsets)
            if agent.waiting:
                actions, offsets = self._hold(agent, agent.waiting, actions, arrived), repeat(_HELD)
            for start in range(0, len(actions) or 1, RECORDS_A_STEP):
                some = actions[start : start + RECORDS_A_STEP]
                if pace.is_due(len(some), agents=1):
                    yield
                self._score(agent, some, offsets, batch, raised, now, arrived)
            queue.actions.clear()  # while they are in the cache
        raised.sort(key=itemgetter(0))
        self._emit((transition for _, transition in raised), now)
        if batch.stopped_at is not None:
            raise RetryLater(batch.stopped_at)

    def _hear(self, agent: LiveAgent, queue: Queue, arrived: int) -> None:
        """Learn from the arrival of a batch's actions, whenever they are scored."""
        if times := [*map(_time, filter(_own, queue.actions))]:
            agent.hear(max(times), self._watermarks[agent.repartitioned], arrived)
        for post in queue.posts:
            agent.note_post(post, arrived)

    def _hold(
        self, agent: LiveAgent, waiting: WaitingActions, actions: list[AgentAction], arrived: int
    ) -> list[AgentAction]:
        """Returns those for which there is no room to wait."""
        waiting.add(actions, arrived + _HOLD_MS)
        early = waiting.shed(_MAX_WAITING)
        self._releases[agent.repartitioned].set(agent.name, waiting.due)
        if early and agent.scattered:
            agent.excuse(early[-1].time)  # The other partitions may yet fill its gaps.
            self._context.overflowed("reorder_buffer", len(early), agent.state.tenant)
        return early

    def _release(self, agent: LiveAgent, watermark: int, now: int) -> None:
        waiting, raised = agent.waiting or WaitingActions(), _Raised()
        self._score(agent, waiting.release(watermark), repeat(_HELD), None, raised, now, watermark)
        self._emit((transition for _, transition in raised), now)
        self._releases[agent.repartitioned].set(agent.name, waiting.due)
        agent.waiting = waiting if waiting.size else None

    def _score(
        self,
        agent: LiveAgent,
        actions: list[AgentAction],
        offsets: Iterator[int],
        batch: Routed | None,
        raised: _Raised,
        now: int,
        arrived: int,
    ) -> None:
        state, ids, settings = agent.state, agent.ids, agent.settings
        admit, counters = ids.admit, self._context.counters
        counts = counters.actions
        reports, newest = state.reports, None
        all_new = ids.admit_all(actions, now, settings)
        for action, offset in zip(actions, offsets, strict=False):
            try:
                if not (all_new or admit(action, now, settings)):
                    counters.duplicates += 1
                    continue
                newest = action
                until = self._proven(agent, action, now) if action.time >= state.due else NEVER
                if transitions := step(state, action, settings, until):
                    raised += zip(repeat(agent.offset if offset == _HELD else offset), transitions)
                    self._outbox.urgent.add(agent)
                counts[type(action)] += 1
                if reports.size >= _REPORTS_AT_ONCE:
                    agent.note_arrival(action, arrived)
                    self._feeder.tell(state.tenant, [agent], self.view)
            except Exception as error:
                if batch and offset != _HELD:
                    self._refuse(offset, batch.original(offset), error)
                else:
                    held = Original(self._number, agent.offset, now, None, encode_action(action))
                    self._refuse(self._emitted, held, error)
        while ids.overflow:
            self._context.overflowed(*ids.overflow.popitem(), state.tenant)
        if newest:
            agent.note_arrival(newest, arrived)
        self._changed(agent, [], now)

    def _proven(self, agent: LiveAgent, action: AgentAction, now: int) -> int:
        watermarks = self._watermarks
        seen = Seen(watermarks[agent.repartitioned], watermarks.connected_at, self._uptime, now)
        return agent.proven_by(action, seen)

    def _changed(self, agent: LiveAgent, transitions: list[Transition], now: int) -> None:
        self._mark_changed(agent, agent.state, transitions, now)
        self._note_burst(agent, agent.ids, agent.settings)
        name, agent.round, agent.derived = agent.name, self._feeder.round, None
        self._feeder.unflushed[name] = None
        for changed in self.changes.values():
            changed[name] = None
        self._timers[agent.repartitioned].set(name, agent.wake_at)
