"""Decodes one OTLP request, of traces or of logs, into spans."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from fleetpulse.schemas.actions import DEFAULT_TENANT
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.otel import logs
from fleetpulse.streams.ingest.otel.conventions import interpret, service_of
from fleetpulse.streams.ingest.otel.from_json import records_from_json
from fleetpulse.streams.ingest.otel.ignored import Ignored
from fleetpulse.streams.ingest.otel.raw import MAX_SPANS, RawLog, RawSpan, Signal, too_many_parts
from fleetpulse.streams.ingest.otel.span import Span

Encoding = Literal["json", "protobuf"]

# Protobuf starts with a line feed, and its next byte, a length, can be a brace.
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*(?:"|\}\s*$)')


@dataclass
class DecodedSpans:
    spans: list[Span] = field(default_factory=list)
    refused: Counter[str] = field(default_factory=Counter)
    """How many spans were refused, by code."""
    examples: dict[str, Refused] = field(default_factory=dict)
    """The first refusal with each code."""
    ignored: Ignored = field(default_factory=Counter)
    """Log records that give no span."""


def encoding_of(data: bytes) -> Encoding:
    return "json" if _JSON_START.match(data) else "protobuf"


def decode_spans(
    data: bytes,
    encoding: Encoding,
    settings: Settings,
    *,
    signal: Signal = "traces",
    tenant: str = DEFAULT_TENANT,
    arrival_ms: int | None = None,
) -> DecodedSpans:
    """Bad spans are counted and skipped. Raises Refused if the whole request is invalid.

    Only protobuf needs to be told its `signal`.
    """
    decoded = DecodedSpans()
    own = (*settings.otel_tenant_attributes, *settings.otel_agent_attributes, "service.namespace")
    for index, record in enumerate(_decode(data, encoding, signal)):
        if index == MAX_SPANS:
            raise too_many_parts()
        if not (raw := logs.as_span(record, own) if isinstance(record, RawLog) else record):
            decoded.ignored[service_of(record.resource), "no_evaluation"] += 1
            continue
        try:
            for span in interpret(raw, settings, tenant, arrival_ms):
                if raw is record or span.verdicts:
                    decoded.spans.append(span)
                else:
                    decoded.ignored[span.service, "unwanted_evaluation"] += 1
        except Refused as refusal:
            decoded.refused[refusal.code] += 1
            decoded.examples.setdefault(refusal.code, refusal)
    return decoded


def _decode(data: bytes, encoding: Encoding, signal: Signal) -> Iterator[RawSpan | RawLog]:
    if encoding == "json":
        return records_from_json(data)
    # Imported here, so that commands that read other formats need not load protobuf.
    from fleetpulse.streams.ingest.otel.from_protobuf import records_from_protobuf

    return records_from_protobuf(data, signal)
