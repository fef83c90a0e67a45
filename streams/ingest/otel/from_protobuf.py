"""OTLP in protobuf. A request is parsed span by span, so that memory follows the largest one."""

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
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


def spans_from_protobuf(data: bytes) -> Iterator[RawSpan]:
    """The spans of one request. Raises Refused."""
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
            for headers, spans in map(split, scopes):
                scope = InstrumentationScope.FromString(b"".join(headers)).name
                yield from (_raw(Span.FromString(span), scope, resource) for span in spans)
    except DecodeError:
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
        link=(span.links[0].trace_id, span.links[0].span_id) if len(span.links) == 1 else None,
    )


def _plain(attributes: Sequence[KeyValue]) -> Attributes:
    if len(attributes) > MAX_SPANS:
        raise too_many_parts()
    return {
        each.key: getattr(each.value, kind) if kind in _SCALARS else None
        for each in attributes
        if (kind := each.value.WhichOneof("value"))
    }
