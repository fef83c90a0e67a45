"""One partition of the agent stage.

It decodes every action, and applies those of the agents that live here. A misplaced action is
forwarded to its agent's partition, a tenant's action goes to the tenant stage, and a refused
one becomes a dead letter. The tenant stage is also sent a summary of each agent that changed.
"""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from time import monotonic

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS
from fleetpulse.scorers.agent import AgentState, advance, step
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant.summary import summarise
from fleetpulse.streams.engine.interface import Clock, NotYet, Output, Record, Recovered
from fleetpulse.streams.stages import feed, layout
from fleetpulse.streams.stages.common import Shared
from fleetpulse.streams.stages.feed import Original
from fleetpulse.streams.stages.live_agent import LiveAgent, StoredAgent, decode_agent
from fleetpulse.streams.stages.migrations import current_entries
from fleetpulse.streams.stages.schema_lookup import SchemaPending

_MAX_SKEW_MS = 10 * MINUTE_MS

_Queued = tuple[AgentAction, Record, int]
"""An action, with its record and arrival time in case it fails."""


class AgentPartition:
    def __init__(self, shared: Shared, recovered: Recovered) -> None:
        self.agents: dict[tuple[str, str], LiveAgent] = {}
        self.view = View(recovered.clock, shared.settings)
        self.loaded_at = monotonic()
        self.unpublished: set[LiveAgent] = set()
        """Changed since the read model last took them out."""
        self._shared, self._settings = shared, shared.settings
        self._number, self._outbox = recovered.partition, recovered.outbox
        self._answered = recovered.answered
        # By `forwarded`: those agents go by the settled clock, the others by this partition's.
        self._timers: tuple[Timers[tuple[str, str]], ...] = (Timers(), Timers())

        entries = layout.Sorted(current_entries(recovered))
        for _, value in entries.values["agent"]:
            stored = decode_agent(value)
            state = stored.state
            advance(state, -1, self._settings)  # the settings may have moved its deadlines
            agent = self._add(LiveAgent(stored, entries.pages.get((state.tenant, state.agent))))
            self._timers[agent.forwarded].set(agent.name, state.due)
        # The last owner may have died with summaries unsent.
        self._unreported = set(self.agents.values())

    def apply(self, records: Sequence[Record], now: int) -> None:
        # Agent by agent, since most of a step's time goes on getting its state into the cache.
        queues: defaultdict[LiveAgent, list[_Queued]] = defaultdict(list)
        try:
            self._sort(records, queues, now)
        finally:
            raised: list[tuple[int, Transition]] = []
            for agent, queue in queues.items():
                self._score(agent, queue, raised, now)
            raised.sort(key=itemgetter(0))
            self._outbox.outputs += [self._shared.transition(each, now) for _, each in raised]

    def tick(self, clock: Clock, now: int) -> None:
        self.view = View(clock.own, self._settings)
        for forwarded, time in ((False, clock.own), (True, clock.settled)):
            for _, name in self._timers[forwarded].pop(time):
                agent = self.agents[name]
                if agent.forwarded != forwarded:
                    continue
                ready_at = max(agent.state.due, agent.held_until(clock.since, self._settings))
                if ready_at > time:
                    self._timers[forwarded].set(name, ready_at)
                    continue
                if transitions := advance(agent.state, time, self._settings):
                    self._outbox.outputs += [self._shared.transition(t, now) for t in transitions]
                    self._outbox.urgent.add(agent)
                self._changed(agent)

    def report(self) -> int:
        changed, self._unreported = self._unreported, set()
        by_tenant: defaultdict[str, list[LiveAgent]] = defaultdict(list)
        for agent in changed:
            by_tenant[agent.state.tenant].append(agent)
        for tenant, agents in by_tenant.items():
            imported = [agent.arrived for agent in agents if agent.importing(self._settings)]
            summaries = (feed.Versioned(a.offset, summarise(a.state, self.view)) for a in agents)
            for value in feed.pack(tenant, max(imported, default=0), summaries):
                self._feed(tenant, value)
        return len(changed)

    def close(self) -> None:
        for tenant, agent in self.agents:
            self._shared.census.count(tenant, agent, -1)

    def _sort(
        self, records: Sequence[Record], queues: defaultdict[LiveAgent, list[_Queued]], now: int
    ) -> None:
        """Decode each record, and queue it for its agent or pass it on."""
        agents, decode, latest = self.agents, self._shared.decoder.decode, now + _MAX_SKEW_MS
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
                agent = agents.get((action.tenant, action.agent))
                agent = agent or self._admit_or_forward(action, record, arrival)
                if agent is not None and record.offset > agent.offset:
                    agent.offset = record.offset
                    queues[agent].append((action, record, arrival))
                    if origin:
                        agent.forwarded = True
            except SchemaPending:
                raise NotYet(record.offset) from None
            except Exception as error:
                self._refuse(record, arrival, error)

    def _score(
        self, agent: LiveAgent, queue: list[_Queued], raised: list[tuple[int, Transition]], now: int
    ) -> None:
        state, ids, settings, today = agent.state, agent.ids, self._settings, now // DAY_MS
        is_repeat, counts = self._shared.is_repeat, self._shared.counters.actions
        for action, record, arrival in queue:
            try:
                if is_repeat(ids, action, today):
                    continue
                agent.arrived, agent.age = now, now - action.time
                if transitions := step(state, action, settings):
                    raised += [(record.offset, each) for each in transitions]
                    self._outbox.urgent.add(agent)
                counts[type(action)] += 1
            except Exception as error:
                self._refuse(record, arrival, error)
        self._changed(agent)

    def _refuse(self, record: Record, arrival: int, error: Exception) -> None:
        if record.offset >= self._answered:
            original = Original.of(record, self._number, arrival)
            self._outbox.outputs.append(self._shared.dead_letter(original, error))

    def _admit_or_forward(
        self, action: AgentAction, record: Record, arrival: int
    ) -> LiveAgent | None:
        # An agent is stored as soon as it is admitted. So this record was forwarded or refused.
        if record.offset < self._answered:
            return None
        tenant, name = action.tenant, action.agent
        home = self._shared.home(tenant, name)
        if home != self._number:
            headers = Original.of(record, self._number, arrival).headers()
            topic, key = self._shared.topics.actions, routing_key(tenant, name)
            self._outbox.outputs.append(
                Output(topic, key, record.value or b"", home, arrival, headers)
            )
            return None
        self._shared.census.check(tenant, name)
        agent = self._add(LiveAgent(StoredAgent(AgentState(tenant=tenant, agent=name))))
        self._outbox.urgent.add(agent)
        return agent

    def _pass_to_tenant(self, action: Action, record: Record, arrival: int) -> None:
        if record.offset >= self._answered:
            original = Original.of(record, self._number, arrival)
            self._feed(action.tenant, feed.encode(feed.TenantAct(encode_action(action), original)))

    def _feed(self, tenant: str, value: bytes) -> None:
        topic, home = self._shared.topics.tenant_feed, self._shared.home(tenant, None)
        self._outbox.outputs.append(Output(topic, routing_key(tenant, None), value, home))

    def _add(self, agent: LiveAgent) -> LiveAgent:
        self.agents[agent.name] = agent
        self._shared.census.count(*agent.name, +1)
        return agent

    def _changed(self, agent: LiveAgent) -> None:
        self._outbox.changed.add(agent)
        self._unreported.add(agent)
        self.unpublished.add(agent)
        self._shared.count_overflow(agent.state)
        self._timers[agent.forwarded].set(agent.name, agent.state.due)
