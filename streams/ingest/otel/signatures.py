"""A tool call's signature: equal for two calls of one run with equal arguments and results."""

import re
from collections.abc import Iterable

from msgspec import json
from xxhash import xxh3_64_hexdigest

from fleetpulse.streams.ingest.otel.answers import parse_json
from fleetpulse.streams.ingest.otel.raw import RawSpan

_ADK_ARGUMENTS, _ADK_RESULT = "gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.tool_response"
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "tool_arguments", "input.value"),
    *(_ADK_ARGUMENTS, "gen_ai.input.messages"),
)
_RESULTS = (
    *("gen_ai.tool.call.result", "tool_response", "output.value"),
    *(_ADK_RESULT, "gen_ai.output.messages"),
)
_REDACTED = "__REDACTED__"

_CALL_ID_NAMES = ("gen_ai.tool.call.id", "tool.id", "tool_call.id")
_MIN_CALL_ID_CHARS = 8  # a shorter one may be in the text by chance
_CALL_ID_KEYS = {"tool_call_id", "lc_tool_call_id", "toolCallId", "tool_use_id", "toolUseId"}
_CALL_ID_IN_REPR = re.compile(r"(?: id='[^']*')? tool_call_id='[^']*'")
_MAX_DEPTH = 12


def signature(span: RawSpan, tool: str, run_id: int | None) -> str | None:
    """None if the span shows neither, as when content capture is off."""
    attributes = span.attributes
    if attributes.get(_ADK_RESULT) == "{}":  # what ADK writes in place of content
        return None
    # A list or a map is not read. Without it, calls that differ would look the same.
    if any(attributes.get(name, "") is None for name in (*_ARGUMENTS, *_RESULTS)):
        return None
    arguments = _find(span, _ARGUMENTS, "gen_ai.tool.message", "content")
    result = _find(span, _RESULTS, "gen_ai.choice", "message")
    if arguments is None and result is None:
        return None
    call_id = next((str(attributes[name]) for name in _CALL_ID_NAMES if name in attributes), "")
    parts = [_comparable(text, call_id) for text in (arguments, result)]
    salted = span.trace_id.hex(), run_id, tool, parts
    try:
        return xxh3_64_hexdigest(json.encode(salted, order="sorted"))
    except RecursionError:
        return None


def _find(span: RawSpan, names: Iterable[str], event_name: str, field: str) -> str | None:
    values = [span.attributes.get(name) for name in names]
    values += [event.attributes.get(field) for event in span.events if event.name == event_name]
    return next((str(value) for value in values if value not in (None, _REDACTED)), None)


def _comparable(text: str | None, call_id: str) -> object:
    if text is None:
        return None
    if len(call_id) >= _MIN_CALL_ID_CHARS:
        text = text.replace(call_id, "")
    parsed = parse_json(text)
    if parsed is None:
        return _CALL_ID_IN_REPR.sub("", text)
    if isinstance(parsed, dict) and {"input_str", "metadata"} <= parsed.keys():
        parsed = parsed["input_str"]  # the rest is LangChain's, and counts the graph's steps
    return _without_call_ids(parsed, _MAX_DEPTH)


def _without_call_ids(value: object, depth: int) -> object:
    if depth and isinstance(value, list):
        return [_without_call_ids(each, depth - 1) for each in value]
    if depth and isinstance(value, dict):
        # `id` goes only from a message: in a tool's own arguments it tells calls apart.
        is_message = value.get("type") == "tool_call" or not _CALL_ID_KEYS.isdisjoint(value)
        return {
            key: _without_call_ids(each, depth - 1)
            for key, each in value.items()
            if key not in _CALL_ID_KEYS and not (is_message and key == "id")
        }
    return value
