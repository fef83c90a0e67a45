"""The first half of the agent stage: a batch is decoded, and each action goes where it belongs.

An action of an agent that is held here is queued for it. One for another partition's agent is
repartitioned, a tenant's goes to the tenant stage, and a refused one becomes a dead letter.

The usual records are taken key by key, so that an agent's actions lie together in memory. All
others are then taken one by one, in the order of their offsets. A request to forget ends a batch.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import inf
from operator import attrgetter
from sys import intern
from typing import Any

from msgspec import Struct

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import name_in
from fleetpulse.schemas.rules import MAX_AHEAD_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.streams.engine.interface import Output, Record, Restored, Unreadable
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.stages import feed
from fleetpulse.streams.stages.agent_table import AGENTS_AT_ONCE, AgentTable
from fleetpulse.streams.stages.base import partition_of
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.feed import Original
from fleetpulse.streams.stages.flushes import Feeder
from fleetpulse.streams.stages.live_agent import LiveAgent
from fleetpulse.streams.stages.schema_lookup import SchemaPending

RECORDS_A_STEP = 400
_GROUPED_A_STEP = 20 * RECORDS_A_STEP

_offset, _name = attrgetter("offset"), attrgetter("tenant", "agent")

_Columns = tuple[list[bytes], "array[int]", "array[int]"]
"""The values, timestamps and offsets of one key's records, which lie all over the batch."""


class Pace:
    """Tells when a few milliseconds of work have been done. An agent may have to be unpacked."""

    def __init__(self) -> None:
        self._records = self._agents = 0

    def is_due(self, records: int, agents: int) -> bool:
        """Whether to give way before work on so many."""
        if due := self._records >= RECORDS_A_STEP or self._agents >= AGENTS_AT_ONCE:
            self._records = self._agents = 0
        self._records += records
        self._agents += agents
        return due


class Queue(Struct, gc=False):
    """One agent's part of a batch. It holds no record, as those are out of the cache by then."""

    actions: list[AgentAction]
    offsets: "array[int]"
    posts: list[feed.Posted]


class Routed:
    """The records from the index `start` until `end`."""

    def __init__(
        self, records: Sequence[Record], start: int, number: int, now: int, lead: int
    ) -> None:
        self.records, self.now, self.latest = records, now, now + lead + MAX_AHEAD_MS
        self.start, self.end = start, len(records)
        self.request: Forget | None = None
        """What the record at `end` asks for."""
        self.queues: dict[LiveAgent, Queue] = {}
        self.stopped_at: int | None = None
        """The offset of a record whose schema is still being looked up."""
        self._number = number

    def queue(self, agent: LiveAgent) -> Queue:
        if (queue := self.queues.get(agent)) is None:
            queue = self.queues[agent] = Queue([], array("q"), [])
        return queue

    def stop_at(self, offset: int) -> None:
        self.stopped_at = offset
        for agent, queue in list(self.queues.items()):
            kept = bisect_left(queue.offsets, offset)
            del queue.actions[kept:], queue.offsets[kept:]
            if not kept:
                del self.queues[agent]

    def arrival(self, record: Record) -> int:
        """Now, if the producer's clock cannot be believed."""
        return at if 0 < (at := feed.arrival_of(record)) <= self.latest else self.now

    def index(self, offset: int) -> int:
        return bisect_left(self.records, offset, key=_offset)

    def original(self, offset: int) -> Original:
        record = self.records[self.index(offset)]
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
        by_key: defaultdict[bytes | None, _Columns]
        by_key = defaultdict(lambda: ([], array("q"), array("q")))
        unusual: dict[bytes | None, int] = {}  # from which offset on
        for start in range(batch.start, batch.end, _GROUPED_A_STEP):
            if start > batch.start:
                yield
            _group(batch, start, by_key, unusual)
            if batch.request:
                break

        pace = Pace()
        for key, (values, arrivals, offsets) in by_key.items():
            if key in unusual:
                continue
            for start in range(0, len(values), RECORDS_A_STEP):
                part = slice(start, start + RECORDS_A_STEP)
                some = values[part], arrivals[part], offsets[part]
                if pace.is_due(len(some[0]), agents=1):
                    yield
                if not (key and self._queue_usual(batch, key, some)):
                    unusual[key] = offsets[start]
                    break

        known = len(batch.queues)
        for record in batch.records[batch.start : batch.end] if unusual else ():
            if record.offset < unusual.get(record.key, inf):
                continue
            if pace.is_due(1, agents=len(batch.queues) - known):
                yield
            known = len(batch.queues)
            try:
                self._route(batch, record)
            except SchemaPending:
                return batch.stop_at(record.offset)
            except Unreadable:
                raise
            except Exception as error:
                refuse(record.offset, batch.original(record.offset), error)

    def _queue_usual(self, batch: Routed, key: bytes, records: _Columns) -> bool:
        """Queue all or none: sound, new actions of the key's agent, which came straight here."""
        name, (values, arrivals, offsets) = name_in(key), records
        held = self._table.agents.get(name)
        if held is None or offsets[0] <= held.offset:
            return False
        agent, latest = self._table.live(name), batch.latest
        if agent.source != self._number or agent.scattered or agent.key != key:
            return False
        if min(arrivals) <= 0 or max(arrivals) > latest:
            return False
        try:
            actions: list[Any] = self._context.decoder.decode_all(values, arrivals)
            if [*map(_name, actions)].count(name) < len(actions):
                return False
        except Exception:  # It is raised again, for its own record.
            return False
        queue = batch.queue(agent)
        queue.actions += actions
        queue.offsets += offsets
        return True

    def _route(self, batch: Routed, record: Record) -> None:
        arrival = batch.arrival(record)
        action = self._context.decoder.decode(record.value, arrival)
        if not isinstance(action, AgentAction):
            self._pass_to_tenant(action, record, arrival)
        elif agent := self._agent_of(action, record, arrival):
            self._enqueue(batch.queue(agent), agent, action, record)

    def _agent_of(self, action: AgentAction, record: Record, arrival: int) -> LiveAgent | None:
        """None unless the action is to be applied here."""
        name = action.tenant, action.agent
        agent = self._table.agents.get(name) or self._admit_or_repartition(action, record, arrival)
        if agent is None or record.offset <= agent.offset:
            return None
        return agent if type(agent) is LiveAgent else self._table.live(name)

    def _enqueue(self, queue: Queue, agent: LiveAgent, action: AgentAction, record: Record) -> None:
        here, place = self._number, bisect_left(queue.offsets, record.offset)
        queue.actions.insert(place, action)
        queue.offsets.insert(place, record.offset)
        unkeyed = self._context.partitions > 1 and record.key != agent.key
        if unkeyed or record.headers or agent.source != here or agent.scattered:
            if action.own and (post := feed.Posted.of(record)):
                queue.posts.append(post)
            origin = feed.origin_of(record)
            agent.note_path(origin[0] if origin else here, here, unkeyed, feed.is_traced(record))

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


def _group(
    batch: Routed,
    start: int,
    by_key: dict[bytes | None, _Columns],
    unusual: dict[bytes | None, int],
) -> None:
    """One step's records, each of which is read once: it is not in the cache."""
    for record in batch.records[start : start + _GROUPED_A_STEP]:
        if (value := record.value) is not None and not record.headers:
            values, arrivals, offsets = by_key[record.key]
            values.append(value)
            arrivals.append(record.timestamp)
            offsets.append(record.offset)
        elif value is None and (request := Forget.of(record)):
            batch.request, batch.end = request, batch.index(record.offset)
            return
        else:
            unusual[record.key] = 0
