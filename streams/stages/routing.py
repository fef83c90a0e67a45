"""The first half of the agent stage: a batch is decoded, and each action goes where it belongs.

An action of an agent that is held here is queued for it. One for another partition's agent is
repartitioned, a tenant's goes to the tenant stage, and a refused one becomes a dead letter.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from sys import intern

from msgspec import Struct

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.rules import MAX_AHEAD_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.streams.engine.interface import Output, Record, Restored, Unreadable
from fleetpulse.streams.stages import feed
from fleetpulse.streams.stages.agent_table import AGENTS_AT_ONCE, AgentTable
from fleetpulse.streams.stages.base import partition_of
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.feed import Original
from fleetpulse.streams.stages.flushes import Feeder
from fleetpulse.streams.stages.live_agent import LiveAgent
from fleetpulse.streams.stages.schema_lookup import SchemaPending

RECORDS_A_STEP = 200

_offset = attrgetter("offset")


class Queue(Struct, gc=False):
    """One agent's part of a batch. It holds no record, as those are out of the cache by then."""

    tenant: str
    agent: str
    actions: list[AgentAction]
    offsets: "array[int]"
    posts: list[feed.Posted]


class Routed:
    def __init__(self, records: Sequence[Record], number: int, now: int, lead: int) -> None:
        self.records, self.now, self.latest = records, now, now + lead + MAX_AHEAD_MS
        self.queues: dict[LiveAgent, Queue] = {}
        self.by_key: dict[bytes | None, Queue] = {}
        """Of the agents whose actions come straight here, so that the next needs no check."""
        self.stopped_at: int | None = None
        """The offset of a record whose schema is still being looked up."""
        self._number = number

    def arrival(self, record: Record) -> int:
        """Now, if the producer's clock cannot be believed."""
        return at if 0 < (at := feed.arrival_of(record)) <= self.latest else self.now

    def original(self, offset: int) -> Original:
        record = self.records[bisect_left(self.records, offset, key=_offset)]
        return Original.of(record, self._number, self.arrival(record))


class Router:
    def __init__(
        self,
        context: StageContext,
        restored: Restored,
        topic: str,
        table: AgentTable,
        feeder: Feeder,
    ) -> None:
        self._context, self._topic, self._table, self._feeder = context, topic, table, feeder
        self._number, self._outbox = restored.partition, restored.outbox
        self._emitted = restored.emitted

    def route(
        self, batch: Routed, refuse: Callable[[int, Original, Exception], None]
    ) -> Iterator[None]:
        """It yields every few milliseconds."""
        start, count = 0, AGENTS_AT_ONCE
        while start < len(batch.records) and batch.stopped_at is None:
            if start:
                yield
            known = len(batch.queues)
            self._route(batch, batch.records[start : start + count], refuse)
            # Each agent that is new to the batch may have had to be unpacked.
            many_new = len(batch.queues) - known > count // 4
            start, count = start + count, AGENTS_AT_ONCE if many_new else RECORDS_A_STEP

    def _route(
        self,
        batch: Routed,
        records: Sequence[Record],
        refuse: Callable[[int, Original, Exception], None],
    ) -> None:
        decode, by_key, latest = self._context.decoder.decode, batch.by_key, batch.latest
        for record in records:
            queue, arrival = by_key.get(record.key), record.timestamp
            if record.headers or not 0 < arrival <= latest:
                queue, arrival = None, batch.arrival(record)
            try:
                action = decode(record.value, arrival)
                if not isinstance(action, AgentAction):
                    self._pass_to_tenant(action, record, arrival)
                elif queue and action.agent == queue.agent and action.tenant == queue.tenant:
                    queue.actions.append(action)
                    queue.offsets.append(record.offset)
                elif agent := self._agent_of(action, record, arrival):
                    self._enqueue(batch, agent, action, record)
            except SchemaPending:
                batch.stopped_at = record.offset
                return
            except Unreadable:
                raise
            except Exception as error:
                refuse(record.offset, batch.original(record.offset), error)

    def _agent_of(self, action: AgentAction, record: Record, arrival: int) -> LiveAgent | None:
        """None unless the action is to be applied here."""
        name = action.tenant, action.agent
        agent = self._table.agents.get(name) or self._admit_or_repartition(action, record, arrival)
        if agent is None or record.offset <= agent.offset:
            return None
        return agent if type(agent) is LiveAgent else self._table.live(name)

    def _enqueue(
        self, batch: Routed, agent: LiveAgent, action: AgentAction, record: Record
    ) -> None:
        queue, here = batch.queues.get(agent), self._number
        if queue is None:
            queue = batch.queues[agent] = Queue(action.tenant, action.agent, [], array("q"), [])
        queue.actions.append(action)
        queue.offsets.append(record.offset)
        unkeyed = self._context.partitions > 1 and record.key != agent.key
        if unkeyed or record.headers or agent.source != here or agent.scattered:
            if action.own and (post := feed.Posted.of(record)):
                queue.posts.append(post)
            origin = feed.origin_of(record)
            agent.note_path(origin[0] if origin else here, here, unkeyed, feed.is_traced(record))
            batch.by_key.pop(agent.key, None)
        else:
            batch.by_key[agent.key] = queue

    def _admit_or_repartition(
        self, action: AgentAction, record: Record, arrival: int
    ) -> LiveAgent | None:
        context, here, outbox = self._context, self._number, self._outbox
        # An agent is stored as soon as it is admitted. So this record was passed on or refused.
        if record.offset < self._emitted:
            return None
        tenant, name = action.tenant, action.agent
        number = partition_of(tenant, name, context.partitions)
        if number != here:
            headers = Original.of(record, here, arrival).headers()
            # With its own key, which says whether the sender keeps to one partition. Its own
            # timestamp is in the header, since the topic may refuse an old one.
            outbox.outputs.append(
                Output(self._topic, record.key, record.value or b"", number, None, headers)
            )
            return None
        context.caps.check(tenant, name)
        context.caps.count(tenant, name, +1)
        agent = LiveAgent.new(AgentState(tenant=intern(tenant), agent=name), context.settings)
        self._table.agents[agent.name] = agent
        outbox.urgent.add(agent)
        return agent

    def _pass_to_tenant(self, action: Action, record: Record, arrival: int) -> None:
        if record.offset >= self._emitted:
            original = Original.of(record, self._number, arrival)
            message = feed.ActionMessage(encode_action(action), original)
            self._feeder.send(action.tenant, feed.encode(message))
