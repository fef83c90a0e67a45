"""OTLP in protobuf. A request is parsed span by span, so that memory follows the largest one."""

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from fleetpulse.streams.ingest.otel.raw import (
    FINISH_REASONS,
    MAX_SPANS,
    Attributes,
    Event,
    RawLog,
    RawSpan,
    Signal,
    too_many_parts,
    undecodable,
)

_SCALARS = ("string_value", "int_value", "double_value", "bool_value")
_MAX_FIELDS = 2 * MAX_SPANS  # Resources and scopes count too.


def _outline_class() -> type[Any]:
    """A message that leaves its fields 1 and 2 unparsed. The three outer levels all fit it."""
    file = descriptor_pb2.FileDescriptorProto(name="outline.proto")
    fields, kinds = file.message_type.add(name="Outline").field, descriptor_pb2.FieldDescriptorProto
    for number, name in enumerate(("first", "second"), start=1):
        fields.add(name=name, number=number, type=kinds.TYPE_BYTES, label=kinds.LABEL_REPEATED)
    return message_factory.GetMessages([file])["Outline"]


_Outline = _outline_class()


def records_from_protobuf(data: bytes, signal: Signal) -> Iterator[RawSpan | RawLog]:
    """The spans or log records of one request. Raises Refused."""
    seen = 0

    def split(message: bytes) -> tuple[Sequence[bytes], Sequence[bytes]]:
        nonlocal seen
        outline = _Outline.FromString(message)
        seen += len(outline.first) + len(outline.second)
        if seen > _MAX_FIELDS:
            raise too_many_parts()
        return outline.first, outline.second

    try:
        groups, _ = split(data)
        for resources, scopes in map(split, groups):
            resource = _plain(Resource.FromString(b"".join(resources)).attributes)
            for headers, records in map(split, scopes):
                scope = InstrumentationScope.FromString(b"".join(headers)).name
                if signal == "logs":
                    yield from (_log(LogRecord.FromString(each), resource) for each in records)
                else:
                    yield from (_raw(Span.FromString(each), scope, resource) for each in records)
    except DecodeError:
        raise undecodable("protobuf") from None


def _log(record: LogRecord, resource: Attributes) -> RawLog:
    time_ns = record.time_unix_nano or record.observed_time_unix_nano
    return RawLog(record.trace_id, record.span_id, time_ns, _plain(record.attributes), resource)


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
        link=(span.links[0].trace_id, span.links[0].span_id) if len(span.links) == 1 else None,
    )


def _plain(attributes: Sequence[KeyValue]) -> Attributes:
    if len(attributes) > MAX_SPANS:
        raise too_many_parts()
    return {
        each.key: getattr(each.value, kind) if kind in _SCALARS else _last_reason(each)
        for each in attributes
        if (kind := each.value.WhichOneof("value"))
    }


def _last_reason(attribute: KeyValue) -> str | None:
    reasons = attribute.value.array_value.values if attribute.key == FINISH_REASONS else ()
    return reasons[-1].string_value if reasons else None
