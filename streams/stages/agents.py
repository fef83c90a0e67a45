"""One partition of the agent stage.

It decodes every action, and applies those of the agents that it holds. An action for another
partition's agent is repartitioned, a tenant's action goes to the tenant stage, and a refused one
becomes a dead letter. The tenant stage is also sent a summary of each agent that changed, and
its reports.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter, itemgetter
from sys import intern

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.rules import MAX_AHEAD_MS
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.agent import AgentState, advance, step
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.forgetting import forget_agent
from fleetpulse.scorers.incidents.reports import MAX_REPORTS
from fleetpulse.scorers.model import NEVER
from fleetpulse.streams.engine.interface import (
    Output,
    Record,
    Restored,
    RetryLater,
    Unreadable,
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
from fleetpulse.streams.stages.schema_lookup import SchemaPending

_HOLD_MS = SECOND_MS  # What a sender sends at once reaches all its partitions within this.
_MAX_WAITING = 10_000
_REPORTS_AT_ONCE = MAX_REPORTS // 2
_FORGOTTEN_AT_ONCE = 200
_RECORDS_A_STEP = 200
_name = attrgetter("name")

_Queued = tuple[AgentAction, Record | None, int]
"""An action, with its record and arrival time in case it fails. One that waited has no record."""
_Raised = list[tuple[int, Transition]]
"""Each with the offset of its action."""


class AgentPartition(StagePartition[LiveAgent]):
    def __init__(self, context: StageContext, sinks: Sinks, restored: Restored) -> None:
        super().__init__(context, sinks, restored)
        flushed = Flushed.restore(restored.entries, self._settings)
        self._feeder = Feeder(flushed, restored.outbox, sinks.tenant_feed, context.partitions)
        self._table = AgentTable(restored, self._settings, self._watch, not flushed.round)
        self.agents = self._table.agents
        self.unpublished: set[Name] = set()
        """Changed or gone since the read model last took them out."""
        self.uncounted: dict[Name, None] | None = None
        """The same for the metrics, once they have asked."""
        self._partitions, self._uptime = context.partitions, restored.uptime
        # By `repartitioned`: those agents go by the global watermark, the others by the local one.
        self._timers: tuple[Timers[Name], ...] = (Timers(), Timers())
        self._releases: tuple[Timers[Name], ...] = (Timers(), Timers())
        # Not the restored watermark: the records that are replayed arrived before that.
        self._watermarks = Watermarks(0, 0, 0, 0)
        self._timers_left = False
        self._restore(restored)

    def apply_in_steps(self, records: Sequence[Record], now: int, arrived: int) -> Iterator[None]:
        start = 0
        for end in [n for n, record in enumerate(records) if record.value is None]:
            if request := Forget.of(records[end]):
                yield from self._apply(records[start:end], now, arrived)
                self._obey(request, records[end].offset, now)
                start = end + 1
        yield from self._apply(records[start:] if start else records, now, arrived)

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
                    if ready_at <= time:
                        raised = advance(agent.state, time - agent.trail(), agent.settings)
                        self._changed(agent, raised, now)
                    elif forgotten_at <= time:
                        idle.append(agent)
                    else:
                        timers.set(name, min(ready_at, forgotten_at))
                if slow + len(idle) >= AGENTS_AT_ONCE:
                    break
        self._timers_left = slow + len(idle) >= AGENTS_AT_ONCE
        self._forget(idle, None, now)

    def _obey(self, request: Forget, offset: int, now: int) -> None:
        if offset < self._emitted:  # The deletion was committed with its transitions.
            return
        tenant, agent = request.tenant, request.agent
        if agent is None:
            names = list(islice((n for n in self.agents if n[0] == tenant), _FORGOTTEN_AT_ONCE + 1))
        else:
            names = [(tenant, agent)] if (tenant, agent) in self.agents else []
        self._forget([self._table.live(n) for n in names[:_FORGOTTEN_AT_ONCE]], request.id, now)
        if len(names) > _FORGOTTEN_AT_ONCE:
            raise RetryLater(offset)
        if agent is None:
            self._feeder.send(tenant, feed.encode(feed.Forgotten(tenant, [], request.id)))

    def _forget(self, agents: list[LiveAgent], request: str | None, now: int) -> None:
        for tenant, group in groupby(sorted(agents, key=_name), lambda each: each.name[0]):
            gone = list(group)
            for agent in gone:
                self._emit(forget_agent(agent.state, now, agent.settings, request), now)
                self._delete(agent, agent.keys())
                name = agent.name
                del self.agents[name]
                self._context.caps.count(*name, -1)
                for timers in (*self._timers, *self._releases):
                    timers.discard(name)
                self._feeder.unflushed.pop(name, None)
                (self.unpublished.add if self._settings.redis else self.unpublished.discard)(name)
                if self.uncounted is not None:
                    self.uncounted[name] = None
                agent.arrived, agent.age = now, 0
            self._feeder.tell(tenant, gone, self.view)
            self._feeder.send(
                tenant, feed.encode(feed.Forgotten(tenant, [a.name[1] for a in gone]))
            )

    def _apply(self, records: Sequence[Record], now: int, arrived: int) -> Iterator[None]:
        # Agent by agent, since most of a step's time goes on getting its state into the cache.
        queues: defaultdict[LiveAgent, list[_Queued]] = defaultdict(list)
        posts: defaultdict[LiveAgent, list[feed.Posted]] = defaultdict(list)
        retry, raised, scored = None, _Raised(), 0
        try:
            start, count = 0, AGENTS_AT_ONCE
            while start < len(records):
                if start:
                    yield
                known = len(queues)
                self._route(records[start : start + count], queues, posts, now)
                # Each agent that is new to the batch may have had to be unpacked.
                many_new = len(queues) - known > count // 4
                start, count = start + count, AGENTS_AT_ONCE if many_new else _RECORDS_A_STEP
        except RetryLater as error:
            retry = error
        for agent, queue in queues.items():
            self._hear(agent, posts.get(agent, ()), arrived)
            ready = self._hold(agent, agent.waiting, queue, arrived) if agent.waiting else queue
            self._score(agent, ready, raised, now, arrived)
            if (scored := scored + len(queue) + 1) >= _RECORDS_A_STEP:
                scored = 0
                yield
        raised.sort(key=itemgetter(0))
        self._emit((transition for _, transition in raised), now)
        if retry:
            raise retry

    def _route(
        self,
        records: Sequence[Record],
        queues: defaultdict[LiveAgent, list[_Queued]],
        posts: defaultdict[LiveAgent, list[feed.Posted]],
        now: int,
    ) -> None:
        """Decode each record, and queue it for its agent or pass it on."""
        agents, decode, here = self.agents, self._context.decoder.decode, self._number
        latest, several = now + self._uptime.lead + MAX_AHEAD_MS, self._partitions > 1
        for record in records:
            origin = feed.origin_of(record) if (headers := record.headers) else None
            arrival = origin[2] if origin else record.timestamp
            if not 0 < arrival <= latest:
                arrival = now  # the producer's clock cannot be believed
            try:
                action = decode(record.value, arrival)
                if not isinstance(action, AgentAction):
                    self._pass_to_tenant(action, record, arrival)
                    continue
                name = action.tenant, action.agent
                agent = agents.get(name) or self._admit_or_repartition(action, record, arrival)
                if agent is not None and (offset := record.offset) > agent.offset:
                    if type(agent) is not LiveAgent:
                        agent = self._table.live(name)
                    agent.offset = offset
                    queues[agent].append((action, record, arrival))
                    if action.time > agent.unheard and action.own:
                        agent.unheard = action.time
                    if headers and action.own and (post := feed.Posted.of(record)):
                        posts[agent].append(post)
                    unkeyed = several and record.key != agent.key
                    if unkeyed or headers or agent.source != here or agent.scattered:
                        traced = feed.is_traced(record)
                        agent.note_path(origin[0] if origin else here, here, unkeyed, traced)
            except SchemaPending:
                raise RetryLater(record.offset) from None
            except Unreadable:
                raise
            except Exception as error:
                self._refuse(record.offset, Original.of(record, here, arrival), error)

    def _hear(self, agent: LiveAgent, posts: Iterable[feed.Posted], arrived: int) -> None:
        """Learn from the arrival of a batch's actions, whenever they are scored."""
        newest, agent.unheard = agent.unheard, -1
        if newest >= 0:
            agent.hear(newest, self._watermarks[agent.repartitioned], arrived)
        for post in posts:
            agent.note_post(post, arrived)

    def _hold(
        self, agent: LiveAgent, waiting: WaitingActions, queue: list[_Queued], arrived: int
    ) -> list[_Queued]:
        """Returns those for which there is no room to wait."""
        waiting.add([action for action, _, _ in queue], arrived + _HOLD_MS)
        early = waiting.shed(_MAX_WAITING)
        self._releases[agent.repartitioned].set(agent.name, waiting.due)
        if early and agent.scattered:
            agent.excuse(early[-1].time)  # The other partitions may yet fill its gaps.
            self._context.overflowed("reorder_buffer", len(early), agent.state.tenant)
        return [(action, None, arrived) for action in early]

    def _release(self, agent: LiveAgent, watermark: int, now: int) -> None:
        waiting, raised = agent.waiting or WaitingActions(), _Raised()
        released = ((action, None, now) for action in waiting.release(watermark))
        self._score(agent, released, raised, now, watermark)
        self._emit((transition for _, transition in raised), now)
        self._releases[agent.repartitioned].set(agent.name, waiting.due)
        agent.waiting = waiting if waiting.size else None

    def _score(
        self, agent: LiveAgent, queue: Iterable[_Queued], raised: _Raised, now: int, arrived: int
    ) -> None:
        state, ids, settings = agent.state, agent.ids, agent.settings
        admit, counters = ids.admit, self._context.counters
        counts = counters.actions
        reports, newest = state.reports, None
        for action, record, arrival in queue:
            try:
                if not admit(action, now, settings):
                    counters.duplicates += 1
                    continue
                newest = action
                until = self._proven(agent, action, now) if action.time >= state.due else NEVER
                if transitions := step(state, action, settings, until):
                    offset = record.offset if record else agent.offset
                    raised += [(offset, each) for each in transitions]
                    self._outbox.urgent.add(agent)
                counts[type(action)] += 1
                if reports.size >= _REPORTS_AT_ONCE:
                    agent.note_arrival(action, arrived)
                    self._feeder.tell(state.tenant, [agent], self.view)
            except Exception as error:
                if record:
                    self._refuse(record.offset, Original.of(record, self._number, arrival), error)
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

    def _admit_or_repartition(
        self, action: AgentAction, record: Record, arrival: int
    ) -> LiveAgent | None:
        # An agent is stored as soon as it is admitted. So this record was passed on or refused.
        if record.offset < self._emitted:
            return None
        tenant, name = action.tenant, action.agent
        number = partition_of(tenant, name, self._partitions)
        if number != self._number:
            headers = Original.of(record, self._number, arrival).headers()
            # With its own key, which says whether the sender keeps to one partition. Its own
            # timestamp is in the header, since the topic may refuse an old one.
            self._outbox.outputs.append(
                Output(self._sinks.actions, record.key, record.value or b"", number, None, headers)
            )
            return None
        self._context.caps.check(tenant, name)
        self._context.caps.count(tenant, name, +1)
        agent = LiveAgent.new(AgentState(tenant=intern(tenant), agent=name), self._settings)
        self.agents[agent.name] = agent
        self._outbox.urgent.add(agent)
        return agent

    def _pass_to_tenant(self, action: Action, record: Record, arrival: int) -> None:
        if record.offset >= self._emitted:
            original = Original.of(record, self._number, arrival)
            message = feed.ActionMessage(encode_action(action), original)
            self._feeder.send(action.tenant, feed.encode(message))

    def _changed(self, agent: LiveAgent, transitions: list[Transition], now: int) -> None:
        self._mark_changed(agent, agent.state, transitions, now)
        self._note_burst(agent, agent.ids, agent.settings)
        name, agent.round, agent.derived = agent.name, self._feeder.round, None
        self._feeder.unflushed[name] = None
        self.unpublished.add(name)
        if self.uncounted is not None:
            self.uncounted[name] = None
        self._timers[agent.repartitioned].set(name, agent.wake_at)
