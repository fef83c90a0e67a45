"""The values of the traces table, and the order in which traces fall due."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct, msgpack

from fleetpulse.streams.engine.interface import Entry
from fleetpulse.streams.ingest.otel.guessing import Known
from fleetpulse.streams.ingest.otel.trace import Trace
from fleetpulse.streams.stages import layout

_encode = msgpack.Encoder().encode


class LiveTrace(Struct, eq=False):
    trace: Trace
    tenant: str
    """Of its first span, which gives it its settings."""
    offset: int = -1
    """The last one applied."""
    arrived: int = 0
    """When that was, by the wall clock."""
    size: int = 0
    """In spans, as it was then."""


@dataclass(frozen=True)
class TraceEntry:
    """Stands for a trace in the outbox, and writes whatever the table then holds under its id.

    So a trace that is deleted and comes again before one commit has a single entry in it.
    """

    trace_id: bytes
    table: dict[bytes, LiveTrace] = field(compare=False)

    def entries(self) -> list[Entry]:
        live = self.table.get(self.trace_id)
        return [(layout.key("trace", self.trace_id.hex()), _encode(live) if live else None)]


@dataclass(eq=False)
class FingerprintsEntry:
    known: Known

    def entries(self) -> list[Entry]:
        return [(layout.key("fingerprints"), _encode(self.known))]


class Queue(OrderedDict[bytes, LiveTrace]):
    """Traces by id, the one that has been quiet longest first."""

    def quiet_since(self, time: float) -> Iterator[bytes]:
        """Take out those that nothing has been added to after `time`."""
        while self and next(iter(self.values())).arrived <= time:
            yield self.popitem(last=False)[0]
