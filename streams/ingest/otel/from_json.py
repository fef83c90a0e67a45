"""OTLP/JSON. Unlike protobuf's own JSON form, it writes ids in hex."""

import base64
import re
from codecs import BOM_UTF8
from collections.abc import Iterator

import msgspec

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.ingest.otel.raw import (
    FINISH_REASONS,
    Attributes,
    Event,
    RawLog,
    RawSpan,
    too_many_parts,
    undecodable,
)

_MAX_OBJECTS = 1_000_000
_STRING_VALUE = re.compile(rb'"stringValue"\s*:\s*"([\w-]*)"')
_MISPLACED = re.compile(rb'"\s*:\s*[\[{]')
_FAILED = ("2", "error", "status_code_error", "statuscode.error")


class _Message(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class _Value(_Message, frozen=True):
    string_value: str | None = None
    int_value: int | None = None
    double_value: float | None = None
    bool_value: bool | None = None
    array_value: msgspec.Raw = msgspec.Raw()

    def plain(self, key: str) -> str | int | float | None:
        if self.array_value and key == FINISH_REASONS:
            reasons = _STRING_VALUE.findall(self.array_value)
            return reasons[-1].decode() if reasons else None
        scalars = self.string_value, self.int_value, self.double_value, self.bool_value
        return next((each for each in scalars if each is not None), None)


class _Attribute(_Message, frozen=True):
    key: str = ""
    value: _Value | None = None


class _Described(_Message, frozen=True):
    """A resource, a scope or an event."""

    name: str | None = None
    attributes: list[_Attribute] | None = None

    def plain(self) -> Attributes:
        return {a.key: a.value.plain(a.key) for a in self.attributes or () if a.value}


class _Status(_Message, frozen=True):
    code: int | str | None = None
    message: str | None = None


class _Link(_Message, frozen=True):
    trace_id: str | None = None
    span_id: str | None = None


class _Span(_Described, frozen=True):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    status: _Status | None = None
    events: list[_Described] | None = None
    links: list[_Link] | None = None


class _ScopeSpans(_Message, frozen=True):
    scope: _Described | None = None
    spans: list[_Span] | None = None


class _ResourceSpans(_Message, frozen=True):
    resource: _Described | None = None
    scope_spans: list[_ScopeSpans] | None = None


class _LogRecord(_Described, frozen=True):
    trace_id: str | None = None
    span_id: str | None = None
    time_unix_nano: int | None = None
    observed_time_unix_nano: int | None = None


class _ScopeLogs(_Message, frozen=True):
    log_records: list[_LogRecord] | None = None


class _ResourceLogs(_Message, frozen=True):
    resource: _Described | None = None
    scope_logs: list[_ScopeLogs] | None = None


class _Request(_Message, frozen=True):
    resource_spans: list[_ResourceSpans] | None = None
    resource_logs: list[_ResourceLogs] | None = None


_DECODER = msgspec.json.Decoder(_Request, strict=False)  # 64-bit numbers may be strings.


def records_from_json(data: bytes) -> Iterator[RawSpan | RawLog]:
    """The spans and log records of one request. Raises Refused."""
    if data.count(b"{") > _MAX_OBJECTS:
        raise too_many_parts()
    try:
        request = _DECODER.decode(data.removeprefix(BOM_UTF8))
    except RecursionError:
        raise Refused("undecodable", "it is nested too deeply") from None
    except (msgspec.DecodeError, ValueError):
        raise undecodable("JSON") from None
    if request == _Request() and _MISPLACED.search(data):
        raise Refused("undecodable", "it has no resourceSpans at its top level")
    yield from _logs(request.resource_logs or [])
    for group in request.resource_spans or ():
        resource = group.resource.plain() if group.resource else {}
        for scoped in group.scope_spans or ():
            scope = (scoped.scope.name or "") if scoped.scope else ""
            yield from (_raw(span, scope, resource) for span in scoped.spans or ())


def _logs(groups: list[_ResourceLogs]) -> Iterator[RawLog]:
    for group in groups:
        resource = group.resource.plain() if group.resource else {}
        for each in (r for scoped in group.scope_logs or () for r in scoped.log_records or ()):
            time_ns = each.time_unix_nano or each.observed_time_unix_nano or 0
            yield RawLog(_id(each.trace_id), _id(each.span_id), time_ns, each.plain(), resource)


def _raw(span: _Span, scope: str, resource: Attributes) -> RawSpan:
    status, links = span.status or _Status(), span.links or ()
    return RawSpan(
        trace_id=_id(span.trace_id),
        span_id=_id(span.span_id),
        parent_id=_id(span.parent_span_id),
        name=span.name or "",
        start_ns=span.start_time_unix_nano or 0,
        end_ns=span.end_time_unix_nano or 0,
        failed=str(status.code).lower() in _FAILED,
        status_message=status.message or "",
        attributes=span.plain(),
        events=[Event(event.name or "", event.plain()) for event in span.events or ()],
        scope=scope,
        resource=resource,
        link=(_id(links[0].trace_id), _id(links[0].span_id)) if len(links) == 1 else None,
    )


def _id(text: str | None) -> bytes:
    """Protobuf's JSON printers write base64, which at an id's length always has padding."""
    try:
        return base64.b64decode(text) if text and text.endswith("=") else bytes.fromhex(text or "")
    except ValueError:
        return b""
