"""The type of a span's error: a class name or a status code, and never a message."""

import re

from fleetpulse.streams.ingest.otel.raw import RawSpan

_STATUS_NAMES = ("http.response.status_code", "http.status_code")
_STATUS = re.compile(r"[45]\d\d", re.ASCII)
# ClassName, ERROR_CODE or error_code, perhaps after a module. Few digits, unlike a key or an id.
_TYPE = re.compile(
    r"(?:[\w<>]+(?:\.|::|\$))*"
    r"(_?[A-Z][A-Za-z_]{0,60}\d{0,3}[A-Za-z_]{0,30}|[a-z][a-z_]{0,39}|\d{1,3})",
    re.ASCII,
)
_MAX_CHARS = 200
# The OpenAI Agents SDK records no exception, only a text.
_STATUS_IN_TEXT = re.compile(r"(?:Error code|status_code): ([45]\d\d)\b", re.ASCII)
_TURN_LIMIT = "Max turns exceeded"


def raised(span: RawSpan) -> list[str]:
    """The classes of its exceptions, oldest first."""
    events = (event for event in span.events if event.name == "exception")
    return [_checked(event.attributes.get("exception.type")) or "" for event in events]


def error_type(span: RawSpan) -> str | None:
    if found := _checked(span.attributes.get("error.type")) or "".join(raised(span)[-1:]):
        return found
    for name in _STATUS_NAMES:
        if _STATUS.fullmatch(status := str(span.attributes.get(name))):
            return status
    if span.status_message.startswith(_TURN_LIMIT):
        return "MaxTurnsExceeded"
    match = _STATUS_IN_TEXT.search(span.status_message, 0, _MAX_CHARS)
    return match[1] if match else None


def _checked(value: object) -> str | None:
    text = str(value) if isinstance(value, str | int) else ""
    match = _TYPE.fullmatch(text) if len(text) <= _MAX_CHARS else None
    return match[1] if match and match[1] != "_OTHER" else None
