"""Decodes one OTLP request into spans."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from fleetpulse.schemas.actions import DEFAULT_TENANT
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.otel.conventions import interpret
from fleetpulse.streams.ingest.otel.from_json import spans_from_json
from fleetpulse.streams.ingest.otel.raw import MAX_SPANS, RawSpan, too_many_parts
from fleetpulse.streams.ingest.otel.span import Span

Encoding = Literal["json", "protobuf"]


@dataclass
class DecodedSpans:
    spans: list[Span] = field(default_factory=list)
    refused: Counter[str] = field(default_factory=Counter)
    """How many spans were refused, by code."""
    examples: dict[str, Refused] = field(default_factory=dict)
    """The first refusal with each code."""


def decode_spans(
    data: bytes,
    encoding: Encoding,
    settings: Settings,
    *,
    tenant: str = DEFAULT_TENANT,
    arrival_ms: int | None = None,
) -> DecodedSpans:
    """Bad spans are counted and skipped. Raises Refused if the whole request is invalid."""
    decoded = DecodedSpans()
    for index, raw in enumerate(_decode(data, encoding)):
        if index == MAX_SPANS:
            raise too_many_parts()
        try:
            decoded.spans.append(interpret(raw, settings, tenant, arrival_ms))
        except Refused as refusal:
            decoded.refused[refusal.code] += 1
            decoded.examples.setdefault(refusal.code, refusal)
    return decoded


def _decode(data: bytes, encoding: Encoding) -> Iterator[RawSpan]:
    if encoding == "json":
        return spans_from_json(data)
    # Imported here, so that commands that read other formats need not load protobuf.
    from fleetpulse.streams.ingest.otel.from_protobuf import spans_from_protobuf

    return spans_from_protobuf(data)
