"""OTLP in protobuf. A request is parsed span by span, so that memory follows the largest one."""

from collections.abc import Iterator, Sequence
from itertools import count

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from fleetpulse.streams.ingest.otel.raw import (
    MAX_SPANS,
    Attributes,
    Event,
    RawSpan,
    too_many_parts,
    undecodable,
)
from fleetpulse.streams.ingest.otel.wire import Malformed, fields

_SCALARS = ("string_value", "int_value", "double_value", "bool_value")
_MAX_FIELDS = 2 * MAX_SPANS  # Resources and scopes count too.


def spans_from_protobuf(data: bytes) -> Iterator[RawSpan]:
    """The spans of one request. Raises Refused."""
    seen = count()

    def split(message: memoryview) -> tuple[list[memoryview], list[memoryview]]:
        """Fields 1 and 2, which are all that matters at the three outer levels."""
        found: dict[int, list[memoryview]] = {1: [], 2: []}
        for number, value in fields(message):
            if next(seen) > _MAX_FIELDS:
                raise too_many_parts()
            found.get(number, []).append(value)
        return found[1], found[2]

    try:
        groups, _ = split(memoryview(data))
        for resources, scopes in map(split, groups):
            resource = _plain(Resource.FromString(b"".join(resources)).attributes)
            for headers, spans in map(split, scopes):
                scope = InstrumentationScope.FromString(b"".join(headers)).name
                yield from (_raw(Span.FromString(bytes(span)), scope, resource) for span in spans)
    except (DecodeError, Malformed):
        raise undecodable("protobuf") from None


def _raw(span: Span, scope: str, resource: Attributes) -> RawSpan:
    if len(span.events) > MAX_SPANS:
        raise too_many_parts()
    return RawSpan(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_id=span.parent_span_id,
        name=span.name,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        failed=span.status.code == Status.STATUS_CODE_ERROR,
        status_message=span.status.message,
        attributes=_plain(span.attributes),
        events=[Event(event.name, _plain(event.attributes)) for event in span.events],
        scope=scope,
        resource=resource,
    )


def _plain(attributes: Sequence[KeyValue]) -> Attributes:
    if len(attributes) > MAX_SPANS:
        raise too_many_parts()
    return {
        each.key: getattr(each.value, kind)
        for each in attributes
        if (kind := each.value.WhichOneof("value")) and kind in _SCALARS
    }
