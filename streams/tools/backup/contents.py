"""What a backup holds of a snapshot: the state, and the input that is not in the state yet.

Offsets mean nothing in another prefix, so they are taken out. A worker there then sends every
agent's summary anew, and so none is kept here. Nothing is scored, so no setting matters.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import MsgspecError, Raw, Struct, field, json, msgpack

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.framing import CONFLUENT
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.refusal import Refused
from fleetpulse.scorers.incidents.reports import PendingReports
from fleetpulse.streams.engine.entries import versioned
from fleetpulse.streams.engine.interface import Record as Fetched
from fleetpulse.streams.engine.interface import Unreadable
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.stages import feed, flushes, layout
from fleetpulse.streams.tools.backup.file import Record, Topic
from fleetpulse.streams.tools.backup.order import Unstored, in_order
from fleetpulse.streams.tools.backup.snapshot import Share, Snapshot

_WITHOUT_OFFSETS = {
    "agent": {"offset": -1, "source": -1, "round": 0},
    "tenant": {"offset": -1},
    "trace": {"offset": -1},
}


class _Reporting(Struct):
    reports: PendingReports = field(default_factory=PendingReports)


class _Place(Struct):
    """How far a stored value has got."""

    offset: int = -1
    state: _Reporting = field(default_factory=_Reporting)


class Contents:
    def __init__(self, snapshot: Snapshot, decode: Callable[[bytes | None, int], Action]) -> None:
        self.counts: Counter[str] = Counter()
        """By the kind of key; and of the actions, those `unstored` and `undecodable`."""
        self._snapshot, self._decode = snapshot, decode
        self._offsets: dict[tuple[str, ...], tuple[int, int]] = {}
        """By key, the partition and the last offset applied."""
        self._next_reports: dict[tuple[str, ...], int] = {}
        self._forgotten: dict[tuple[str, str], int] = {}
        """Where in the tenant feed each was last forgotten, of those that the state shows so."""

    def __iter__(self) -> Iterator[tuple[Topic, Record]]:
        snapshot = self._snapshot
        try:
            yield from self._entries("agent_changelog", snapshot.agents)
            yield from self._entries("tenant_changelog", snapshot.tenants)
            yield from self._entries("trace_changelog", snapshot.traces)
        except Unreadable as error:
            raise Failure(
                f"The state cannot be decoded at the key {error.key[:300]!r}: "
                "run `fleetpulse doctor`."
            ) from error
        yield from (("tenant_feed", each) for each in self._messages())
        yield from (("actions", each) for each in in_order(list(self._actions())))
        yield from (("span_feed", each) for each in self._spans())

    def _entries(self, topic: Topic, shares: list[Share]) -> Iterator[tuple[Topic, Record]]:
        fingerprints: dict[Any, Any] = {}
        for number, share in enumerate(shares):
            for key, value in share.entries.items():
                try:
                    kind, *name = json.decode(key)
                    if kind == "fingerprints":
                        fingerprints |= msgpack.decode(value[1:])
                    elif kind != flushes.KIND:
                        value = value[:1] + self._rewritten(kind, name, number, value[1:])
                        self.counts[kind] += 1
                        yield topic, Record(key, value)
                except (MsgspecError, ValueError, TypeError) as error:
                    raise Unreadable(key) from error
        if fingerprints:
            yield topic, Record(layout.key("fingerprints"), versioned(msgpack.encode(fingerprints)))

    def _rewritten(self, kind: str, name: list[str], number: int, payload: bytes) -> bytes:
        if kind == "member":
            _version, *rest = msgpack.decode(payload, type=list[Raw])
            return msgpack.encode([-1, *rest])
        if kind not in _WITHOUT_OFFSETS:
            return payload
        place = msgpack.decode(payload, type=_Place)
        self._offsets[kind, *name] = number, place.offset
        if kind == "agent":
            self._next_reports[*name] = place.state.reports.taken + place.state.reports.size
        return msgpack.encode(msgpack.decode(payload, type=dict[str, Raw]) | _WITHOUT_OFFSETS[kind])

    def _unapplied(self, number: int, offset: int, *key: str) -> bool:
        """Of a record before `emitted`: whether a replay would apply it."""
        held_by, applied = self._offsets.get(key, (None, 0))
        return held_by == number and offset > applied

    def _passed_on(self, partition: int, offset: int) -> bool:
        """Whether the agent stage's part of the backup is done with this action."""
        shares = self._snapshot.agents
        return partition >= len(shares) or offset < shares[partition].checkpoint.emitted

    def _messages(self) -> Iterator[Record]:
        for number, share in enumerate(self._snapshot.tenants):
            messages = [(each, _message(each)) for each in share.records]
            self._note_forgotten(messages)
            for record, message in messages:
                tenant = (record.key or b"")[:-1].decode(errors="replace")
                new = record.offset >= share.checkpoint.emitted
                if new or self._unapplied(number, record.offset, "tenant", tenant):
                    kept = self._kept(message, record.offset)
                    yield from (Record(record.key or b"", each) for each in kept)

    def _note_forgotten(self, messages: list[tuple[Fetched, feed.Message | None]]) -> None:
        """A name that is in the state has come back, or was forgotten after that was read."""
        if not any(isinstance(message, feed.Forgotten) for _, message in messages):
            return
        last_offsets: dict[tuple[str, str], int] = {}
        for record, message in messages:
            if isinstance(message, feed.Summaries):
                for each in feed.unpack(message):
                    last_offsets[message.tenant, each.summary.agent] = each.version
            elif isinstance(message, feed.Forgotten):
                for name in ((message.tenant, agent) for agent in message.agents):
                    stored, last = self._offsets.get(("agent", *name)), last_offsets.get(name)
                    if stored is None or last is None or stored[1] > last:
                        self._forgotten[name] = record.offset

    def _kept(self, message: feed.Message | None, offset: int) -> Iterator[bytes]:
        """Not what came of actions that the new workers are to score themselves."""

        def is_gone(tenant: str, agent: str) -> bool:
            return offset <= self._forgotten.get((tenant, agent), -1)

        match message:
            case feed.Reports(tenant=tenant, items=items):
                message.items = [
                    each
                    for each in items
                    if each.number < self._next_reports.get((tenant, each.agent), 0)
                    or is_gone(tenant, each.agent)
                ]
                yield from feed.pack_reports(message)
            case feed.ActionMessage(original=original):
                if self._passed_on(original.partition, original.offset):
                    yield feed.encode(message)
            case feed.Forgotten(tenant=tenant, agents=agents):
                message.agents = [each for each in agents if is_gone(tenant, each)]
                yield feed.encode(message)

    def _actions(self) -> Iterator[Unstored]:
        shares = self._snapshot.agents
        # The partitions were read moments apart, so one may have applied another's next action.
        arrived = {
            origin[:2]
            for share in shares
            for record in share.records
            if record.offset < share.checkpoint.emitted and (origin := feed.origin_of(record))
        }
        for number, share in enumerate(shares):
            for record in share.records:
                origin, traced = feed.origin_of(record), feed.is_traced(record)
                if new := record.offset >= share.checkpoint.emitted:
                    own = record.offset < share.began and (number, record.offset) not in arrived
                    if not (self._passed_on(*origin[:2]) if origin else own or traced):
                        continue
                if kept := self._action(record, number, new):
                    self.counts["unstored"] += 1
                    yield kept

    def _action(self, record: Fetched, number: int, new: bool) -> Unstored | None:
        origin, arrival = feed.origin_of(record), feed.arrival_of(record)
        unstored = partial(Unstored, source=origin[0] if origin else number, arrival=arrival)
        if request := Forget.of(record):
            if new and request.agent is None:
                raise Failure(
                    f"A request to forget the tenant {request.tenant!r} is waiting: "
                    "let a worker obey it first."
                )
            kept = Record(request.key, None, [*request.headers])
            return unstored(kept, forgets=True) if new else None
        try:
            action = self._decode(record.value, arrival)
        except Refused:
            # Any other, the workers have refused too.
            self.counts["undecodable"] += not new and (record.value or b"").startswith(CONFLUENT)
            return unstored(Record(record.key or b"", record.value)) if new else None
        agent = action.agent if isinstance(action, AgentAction) else ""
        if not (new or self._unapplied(number, record.offset, "agent", action.tenant, agent)):
            return None
        # Encoded anew, so that it keeps the time of its arrival if it had no other.
        headers = list(feed.TRACED) if feed.is_traced(record) else []
        return unstored(
            Record(action_key(action), encode_action(action), headers), time=action.time
        )

    def _spans(self) -> Iterator[Record]:
        """Requests to forget come first, so they clear stored traces and no span is lost."""
        requests: dict[Forget, None] = {}
        spans = []
        for number, share in enumerate(self._snapshot.traces):
            for record in share.records:
                key = record.key or b""
                new = share.checkpoint.emitted <= record.offset < share.began
                old = record.offset < share.checkpoint.emitted
                if request := Forget.of(record):
                    requests |= {request: None} if new else {}
                elif new or (old and self._unapplied(number, record.offset, "trace", key.hex())):
                    spans.append(Record(key, record.value))
        yield from (Record(each.key, None, [*each.headers]) for each in requests)
        yield from spans


def _message(record: Fetched) -> feed.Message | None:
    try:
        return feed.decode(record.value or b"", "The tenant feed")
    except (MsgspecError, UnicodeError):
        return None  # A worker makes a dead letter of it.
