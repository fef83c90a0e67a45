"""One partition of the agent stage.

It decodes every action, and applies those of the agents that it holds. An action for another
partition's agent is repartitioned, a tenant's action goes to the tenant stage, and a refused one
becomes a dead letter. The tenant stage is also sent a summary of each agent that changed, and
its reports.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.rules import MAX_AHEAD_MS
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.agent import AgentState, advance, step
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.incidents.reports import MAX_REPORTS, Report
from fleetpulse.scorers.model import NEVER
from fleetpulse.scorers.tenant.summary import summarise
from fleetpulse.streams.engine.interface import Output, Record, Restored, RetryLater, Watermarks
from fleetpulse.streams.stages import feed, layout
from fleetpulse.streams.stages.base import Sinks, StagePartition, partition_of
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.feed import Original
from fleetpulse.streams.stages.live_agent import LiveAgent, Seen, WaitingActions
from fleetpulse.streams.stages.schema_lookup import SchemaPending

_HOLD_MS = SECOND_MS  # What a sender sends at once reaches all its partitions within this.
_MAX_WAITING = 10_000
_REPORTS_AT_ONCE = MAX_REPORTS // 2

_Queued = tuple[AgentAction, Record | None, int]
"""An action, with its record and arrival time in case it fails. One that waited has no record."""
_Raised = list[tuple[int, Transition]]
"""Each with the offset of its action."""


class AgentPartition(StagePartition[LiveAgent]):
    def __init__(self, context: StageContext, sinks: Sinks, restored: Restored) -> None:
        super().__init__(context, sinks, restored)
        self.agents: dict[tuple[str, str], LiveAgent] = restored.store
        self._partitions, self._uptime = context.partitions, restored.uptime
        # By `repartitioned`: those agents go by the global watermark, the others by the local one.
        self._timers: tuple[Timers[tuple[str, str]], ...] = (Timers(), Timers())
        self._releases: tuple[Timers[tuple[str, str]], ...] = (Timers(), Timers())
        # Not the restored watermark: the records that are replayed arrived before that.
        self._watermarks = Watermarks(0, 0, 0, 0)

        changelog = layout.Changelog(restored.entries)
        changelog.restore(
            "agent", lambda value, *name: self._restore(value, changelog.pages.pop(name, None))
        )
        # The last owner may have died with summaries unsent.
        self._unflushed = set(self.agents.values())

    def apply(self, records: Sequence[Record], now: int, arrived: int) -> None:
        # Agent by agent, since most of a step's time goes on getting its state into the cache.
        queues: defaultdict[LiveAgent, list[_Queued]] = defaultdict(list)
        try:
            self._route(records, queues, now)
        finally:
            raised: _Raised = []
            for agent, queue in queues.items():
                self._hear(agent, queue, arrived)
                ready = self._hold(agent, agent.waiting, queue, arrived) if agent.waiting else queue
                self._score(agent, ready, raised, now, arrived)
            raised.sort(key=itemgetter(0))
            self._emit((transition for _, transition in raised), now)

    def on_watermark(self, watermarks: Watermarks, now: int) -> None:
        self._move_view(watermarks.local)
        self._watermarks = watermarks
        self._end_bursts(watermarks)
        for repartitioned, time in ((False, watermarks.local), (True, watermarks.global_)):
            seen = Seen(time, watermarks.connected_at, self._uptime, now)
            for _, name in self._releases[repartitioned].pop(time):
                if (agent := self.agents[name]).repartitioned == repartitioned:
                    self._release(agent, time, now)
            for _, name in self._timers[repartitioned].pop(time):
                agent = self.agents[name]
                if agent.repartitioned != repartitioned or agent.waiting:
                    continue  # What waits may end a silence. Its release sets the timer again.
                if (ready_at := agent.ready_at(seen, self._settings)) > time:
                    self._timers[repartitioned].set(name, ready_at)
                else:
                    until = time - agent.trail(self._settings)
                    self._changed(agent, advance(agent.state, until, self._settings), now)

    def flush(self) -> int:
        changed, self._unflushed = self._unflushed, set()
        by_tenant: defaultdict[str, list[LiveAgent]] = defaultdict(list)
        for agent in changed:
            by_tenant[agent.state.tenant].append(agent)
        for tenant, agents in by_tenant.items():
            self._tell_tenant(tenant, agents)
        return len(changed)

    def close(self) -> None:
        for tenant, agent in self.agents:
            self._context.caps.count(tenant, agent, -1)

    def _restore(self, value: bytes, pages: dict[str, bytes] | None) -> None:
        agent = self._add(LiveAgent.decode(value, pages))
        advance(agent.state, -1, self._settings)  # the settings may have moved its deadlines
        self._timers[agent.repartitioned].set(agent.name, agent.wake_at)
        if agent.waiting:
            self._releases[agent.repartitioned].set(agent.name, agent.waiting.due)

    def _route(
        self, records: Sequence[Record], queues: defaultdict[LiveAgent, list[_Queued]], now: int
    ) -> None:
        """Decode each record, and queue it for its agent or pass it on."""
        agents, decode, here = self.agents, self._context.decoder.decode, self._number
        latest, several = now + self._uptime.lead + MAX_AHEAD_MS, self._partitions > 1
        for record in records:
            origin = feed.origin_of(record) if record.headers else None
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
                if agent is not None and record.offset > agent.offset:
                    agent.offset = record.offset
                    queues[agent].append((action, record, arrival))
                    unkeyed = several and record.key != routing_key(*name)
                    if unkeyed or record.headers or agent.source != here or agent.scattered:
                        traced = feed.is_traced(record)
                        agent.note_path(origin[0] if origin else here, here, unkeyed, traced)
            except SchemaPending:
                raise RetryLater(record.offset) from None
            except Exception as error:
                self._refuse(record.offset, Original.of(record, here, arrival), error)

    def _hear(self, agent: LiveAgent, queue: list[_Queued], arrived: int) -> None:
        """Learn from the arrival of these actions, whenever they are scored."""
        newest = -1
        for action, _, _ in queue:
            if action.own and action.time > newest:
                newest = action.time
        if newest >= 0:
            agent.hear(newest, self._watermarks[agent.repartitioned], arrived, self._settings)
        for action, record, _ in queue:
            if record and record.headers and action.own and (post := feed.Posted.of(record)):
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
        state, ids, settings = agent.state, agent.ids, self._settings
        is_duplicate, counts = self._context.is_duplicate, self._context.counters.actions
        reports, newest = state.reports, None
        for action, record, arrival in queue:
            try:
                if is_duplicate(ids, action, now):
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
                    self._tell_tenant(state.tenant, [agent])
            except Exception as error:
                if record:
                    self._refuse(record.offset, Original.of(record, self._number, arrival), error)
                else:
                    held = Original(self._number, agent.offset, now, None, encode_action(action))
                    self._refuse(self._emitted, held, error)
        if newest:
            agent.note_arrival(newest, arrived)
        self._changed(agent, [], now)

    def _proven(self, agent: LiveAgent, action: AgentAction, now: int) -> int:
        watermarks = self._watermarks
        seen = Seen(watermarks[agent.repartitioned], watermarks.connected_at, self._uptime, now)
        return agent.proven_by(action, seen, self._settings)

    def _tell_tenant(self, tenant: str, agents: list[LiveAgent]) -> None:
        imported = [agent.arrived for agent in agents if agent.importing(self._settings)]
        summaries = (feed.Versioned(a.offset, summarise(a.state, self.view)) for a in agents)
        for value in feed.pack(tenant, max(imported, default=0), summaries):
            self._feed(tenant, value)
        # A replay sends some again, under the same numbers. The tenant drops those.
        reports: list[Report] = []
        for agent in agents:
            if agent.state.reports.size:
                reports += agent.state.reports.take(agent.state.agent)
        if reports:
            arrived, indirect = max(a.arrived for a in agents), any(a.repartitioned for a in agents)
            for value in feed.pack_reports(feed.Reports(tenant, arrived, reports, indirect)):
                self._feed(tenant, value)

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
        agent = self._add(LiveAgent(AgentState(tenant=tenant, agent=name)))
        self._outbox.urgent.add(agent)
        return agent

    def _pass_to_tenant(self, action: Action, record: Record, arrival: int) -> None:
        if record.offset >= self._emitted:
            original = Original.of(record, self._number, arrival)
            message = feed.ActionMessage(encode_action(action), original)
            self._feed(action.tenant, feed.encode(message))

    def _feed(self, tenant: str, value: bytes) -> None:
        key, number = routing_key(tenant, None), partition_of(tenant, None, self._partitions)
        self._outbox.outputs.append(Output(self._sinks.tenant_feed, key, value, number))

    def _add(self, agent: LiveAgent) -> LiveAgent:
        self.agents[agent.name] = agent
        self._note_burst(agent, agent.ids)
        self._context.caps.count(*agent.name, +1)
        return agent

    def _changed(self, agent: LiveAgent, transitions: list[Transition], now: int) -> None:
        self._mark_changed(agent, agent.state, transitions, now)
        self._note_burst(agent, agent.ids)
        self._unflushed.add(agent)
        self._timers[agent.repartitioned].set(agent.name, agent.wake_at)
