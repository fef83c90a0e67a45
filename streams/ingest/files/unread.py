"""Formats that people have, and that fleetpulse does not read. A file in one is named as such."""

import re
from typing import NamedTuple


class Unread(NamedTuple):
    title: str
    advice: str | None = None
    """None for a file that lies beside what is read, and has nothing to add."""


def _keys(*names: str) -> bytes:
    """A JSON text that has all of these, near its start."""
    return rb"(?s)\W*[\[{]" + b"".join(rb'(?=.{0,4000}?"%s)' % n.encode() for n in names)


_EXPORT_OTLP = "export OTLP in its place"
_FORMATS = {
    _keys('agentType"'): Unread("a Claude Code sub-agent's metadata"),
    _keys('display"', 'pastedContents"'): Unread("Claude Code's history of prompts"),
    _keys('entries"', 'firstPrompt"'): Unread("Claude Code's index of sessions"),
    _keys('session_id"', 'ts"', 'text"'): Unread("Codex's history of prompts"),
    _keys('sessionId"', 'messageId"', 'message":\\s*"'): Unread("Gemini CLI's log of prompts"),
    _keys('(?:thread|turn)\\.started"'): Unread(
        "the output of `codex exec --json`", "read the same run in ~/.codex/sessions"
    ),
    _keys('record_type"'): Unread(
        "an early Codex rollout", "it has no times, so it cannot be read"
    ),
    _keys('init"', 'session_id"', 'timestamp"', 'role"', '(?:message|tool_use)"'): Unread(
        "Gemini CLI's stream-json", "read the same run in ~/.gemini/tmp"
    ),
    _keys('resource_?[mM]etrics"'): Unread("OTLP metrics", "only traces and evaluations are read"),
    _keys('(?:resource_spans|batches|instrumentationLibrarySpans)"'): Unread(
        "traces in an older or another spelling of OTLP/JSON", _EXPORT_OTLP
    ),
    _keys('context"', 'trace_id"', 'span_id"'): Unread(
        "the console exporter's spans", _EXPORT_OTLP
    ),
    _keys('traceID"', 'operationName"'): Unread("Jaeger traces", _EXPORT_OTLP),
    _keys('traceId"', 'localEndpoint"'): Unread("Zipkin traces", _EXPORT_OTLP),
    _keys('run_type"', 'dotted_order"'): Unread("LangSmith runs", _EXPORT_OTLP),
    rb"PK\x03\x04": Unread("a zip archive or a workbook", "unpack it, or save the sheet as CSV"),
    rb"BZh\d1AY|\xfd7zXZ|(?s:.{257})ustar": Unread("a bzip2, xz or tar archive", "unpack it"),
    rb"PAR1": Unread("Parquet", "convert it to CSV or JSON Lines"),
    rb"SQLite format 3": Unread("an SQLite database", "export it as CSV or JSON Lines"),
}


def unread_format(head: bytes) -> Unread | None:
    return next((unread for start, unread in _FORMATS.items() if re.match(start, head)), None)
