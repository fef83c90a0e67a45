"""A span as it was sent, whatever the encoding. It holds prompts, so it is never kept."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from fleetpulse.schemas.refusal import Refused

MAX_SPANS = 100_000
"""In one request. Bytes alone are no limit: an empty span takes two."""

Signal = Literal["traces", "logs"]
Attributes = Mapping[str, str | int | float | None]
"""Lists and maps are None, but for this one, which is its last item."""
FINISH_REASONS = "gen_ai.response.finish_reasons"


class Event(NamedTuple):
    name: str
    attributes: Attributes


class RawSpan(NamedTuple):
    trace_id: bytes
    span_id: bytes
    parent_id: bytes
    name: str
    start_ns: int
    end_ns: int
    failed: bool
    status_message: str
    attributes: Attributes
    events: list[Event]
    scope: str
    resource: Attributes
    link: tuple[bytes, bytes] | None
    """The trace id and the span id of its link, if it has just one."""


class RawLog(NamedTuple):
    trace_id: bytes
    span_id: bytes
    time_ns: int
    attributes: Attributes
    resource: Attributes


def undecodable(encoding: str) -> Refused:
    """A parser's own message might quote a prompt."""
    return Refused("undecodable", f"it is not an OTLP request in {encoding}")


def too_many_parts() -> Refused:
    return Refused("too_large", "it has too many spans or attributes for one request")
