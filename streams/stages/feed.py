"""What one partition passes to another: repartitioned actions, and the tenant stage's input."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Raw, Struct, msgpack, structs

from fleetpulse.scorers.incidents.reports import Report
from fleetpulse.scorers.tenant.summary import Summary
from fleetpulse.streams.engine.entries import payload_of, versioned
from fleetpulse.streams.engine.interface import Headers, Record

TRACED: Headers = (("fleetpulse-traced", b""),)
"""Marks an action from the trace stage, which may overtake those of an earlier trace."""

_ORIGIN_HEADER = "fleetpulse-origin"
_ORIGIN = re.compile(rb"(\d{1,9}):(\d{1,18}):(\d{1,14})")
_POSTED_HEADER = "fleetpulse-posted"
_POSTED = re.compile(rb"(\d{1,14}):(\d{1,14})")
_MAX_KEY_BYTES = 4096
_MAX_VALUE_BYTES = 512 * 1024  # fits a dead letter even as base64
_PACK_BYTES = 256 * 1024


class Original(Struct, array_like=True):
    """A record of the actions topic, as and where it first arrived."""

    partition: int
    offset: int
    arrival: int
    key: bytes | None
    value: bytes | None
    truncated: bool = False

    @classmethod
    def of(cls, record: Record, partition: int, arrival: int) -> "Original":
        partition, offset, arrival = origin_of(record) or (partition, record.offset, arrival)
        key = record.key and record.key[:_MAX_KEY_BYTES]
        value = record.value and record.value[:_MAX_VALUE_BYTES]
        return cls(
            partition, offset, arrival, key, value, (key, value) != (record.key, record.value)
        )

    def headers(self) -> Headers:
        """For the repartitioned copy, whose own timestamp the broker may replace."""
        return [(_ORIGIN_HEADER, b"%d:%d:%d" % (self.partition, self.offset, self.arrival))]


class Posted(NamedTuple):
    """Marks a record that came over HTTP, where what is sent during an outage is lost."""

    since: int
    """From when the worker that took it had been taking requests without a break."""
    at: int

    @classmethod
    def of(cls, record: Record) -> "Posted | None":
        for name, value in record.headers:
            if name == _POSTED_HEADER and (match := _POSTED.fullmatch(value or b"")):
                return cls(int(match[1]), int(match[2]))
        return None

    def headers(self) -> Headers:
        return [(_POSTED_HEADER, b"%d:%d" % self)]


def is_traced(record: Record) -> bool:
    return any(name == TRACED[0][0] for name, _ in record.headers)


def origin_of(record: Record) -> tuple[int, int, int] | None:
    """The first partition, offset and arrival time of a record that was repartitioned."""
    for name, value in record.headers:
        if name == _ORIGIN_HEADER and (match := _ORIGIN.fullmatch(value or b"")):
            return int(match[1]), int(match[2]), int(match[3])
    return None


def arrival_of(record: Record) -> int:
    origin = origin_of(record)
    return origin[2] if origin else record.timestamp


class ActionMessage(Struct, tag="action"):
    """An action of a tenant kind."""

    action: bytes
    """In our own Avro, so that reading it needs no registry."""
    original: Original


class Summaries(Struct, tag="summaries"):
    """The summaries of those of one tenant's agents that changed."""

    tenant: str
    imported: int
    """When one of them last got an action from an import of history; 0 if none did."""
    items: list[Raw]


class Reports(Struct, tag="reports"):
    """What some of a tenant's agents have to report. It follows their summaries."""

    tenant: str
    arrived: int
    """When the last of the actions behind them was applied."""
    items: list[Report]
    repartitioned: bool = False
    """Some of those agents' actions come by way of other partitions."""


class Forgotten(Struct, tag="forgotten"):
    """Some of a tenant's agents are gone. It follows their last summaries and reports."""

    tenant: str
    agents: list[str]
    request: str | None = None
    """The id of a request to forget the whole tenant, once one partition has no more of it."""
    home: bool = True
    """That is the partition of the tenant's key, so its own actions before this are forgotten."""


class Versioned(Struct, array_like=True):
    version: int
    """The offset last applied to the agent. A replay's older summaries are ignored."""
    summary: Summary


Message = ActionMessage | Summaries | Reports | Forgotten

_encoder = msgpack.Encoder()
_message_decoder: msgpack.Decoder[Message] = msgpack.Decoder(Message)
_item_decoder = msgpack.Decoder(Versioned)


def encode(message: Message) -> bytes:
    return versioned(_encoder.encode(message))


def decode(value: bytes, topic: str) -> Message:
    return _message_decoder.decode(payload_of(value, topic))


def pack(tenant: str, imported: int, summaries: Iterable[Versioned]) -> Iterator[bytes]:
    """Many summaries to a record, since a record costs more than a summary does."""
    items: list[Raw] = []
    size = 0
    for summary in summaries:
        item = _encoder.encode(summary)
        if items and size + len(item) > _PACK_BYTES:
            yield encode(Summaries(tenant, imported, items))
            items, size = [], 0
        items.append(Raw(item))
        size += len(item)
    yield encode(Summaries(tenant, imported, items))


def pack_reports(reports: Reports) -> Iterator[bytes]:
    value, items = encode(reports), reports.items
    if len(value) > _PACK_BYTES and (half := len(items) // 2):
        yield from pack_reports(structs.replace(reports, items=items[:half]))
        yield from pack_reports(structs.replace(reports, items=items[half:]))
    elif items:
        yield value


def unpack(message: Summaries) -> Iterator[Versioned]:
    return map(_item_decoder.decode, message.items)
