"""OpenTelemetry traces in files: OTLP/JSON or protobuf."""

import re
from collections import Counter
from collections.abc import Iterator
from io import BufferedReader
from operator import attrgetter

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.ingest.files.chunks import as_file
from fleetpulse.streams.ingest.files.content import MAX_RECORD_BYTES, Content, oversized
from fleetpulse.streams.ingest.files.json_records import json_records, looks_like_json
from fleetpulse.streams.ingest.files.reader import Confidence, Reader
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.otel.assembler import Assembler
from fleetpulse.streams.ingest.otel.decoding import Encoding, decode_spans
from fleetpulse.streams.ingest.otel.guessing import Fingerprints
from fleetpulse.streams.ingest.otel.ordering import by_trace
from fleetpulse.streams.ingest.otel.span import Span
from fleetpulse.streams.ingest.otel.trace import Trace

_JSON_REQUEST = re.compile(rb'\{\s*"resourceSpans"\s*:')
# The tag of `resource_spans`, perhaps after a length; further on, a span's two ids.
_PROTOBUF_START = re.compile(rb"(?:[\0-\7]...)?\n", re.DOTALL)
_PROTOBUF_IDS = re.compile(rb"\n\x10.{16}\x12\x08", re.DOTALL)
_BROKEN = "it is cut short, or no protobuf"
_NO_AGENT = "no agent's run or step"
_NO_ROOM = "too many steps of one trace wait for their run"


class OtlpReader(Reader):
    name = "otlp"
    title = "OpenTelemetry traces"
    why_no_actions = "no span is an agent's, by the GenAI or the OpenInference conventions"

    def __init__(self, settings: Settings, tenant: str, tally: Tally) -> None:
        super().__init__(settings, tenant, tally)
        self._spans: list[Span] = []

    @staticmethod
    def confidence(content: Content) -> Confidence:
        if _PROTOBUF_START.match(content.head) and _PROTOBUF_IDS.search(content.head):
            return Confidence.CERTAIN
        if _JSON_REQUEST.search(content.sample):
            return Confidence.CERTAIN if looks_like_json(content.sample) else Confidence.WEAK
        return Confidence.NONE

    def read(self, content: Content) -> Iterator[Action]:
        """Only collects spans, because a run's spans may lie in several files, in any order."""
        if _PROTOBUF_START.match(content.head) and not _JSON_REQUEST.search(content.sample[:100]):
            self._read_protobuf(content)
        else:
            for line, record in json_records(content):
                self._collect(content, line, record, "json")
        return iter(())

    def finish(self) -> Iterator[Action]:
        settings, fingerprints = self.settings, Fingerprints({})
        newest = max((span.time for span in self._spans), default=0)
        actions: list[Action] = []
        # Their fingerprints must be known before any guess.
        for spans in sorted(by_trace(self._spans).values(), key=_finished_first):
            trace = Trace()
            assembler = Assembler(trace, fingerprints, settings, settings.otel_max_spans)
            out = assembler.add(spans)
            if 0 < settings.silence_seconds * SECOND_MS <= newest - spans[-1].time:
                assembler.give_up_waiting()
            actions += out.actions
            pending = 0 if trace.has_root else trace.held
            ignored = Counter(
                {_NO_AGENT: out.unowned + trace.held - pending, _NO_ROOM: out.dropped}
            )
            self.tally.pending += pending
            self.tally.ignored += ignored
            self.tally.mapped -= pending + ignored.total()
        yield from sorted(actions, key=attrgetter("time"))

    def _read_protobuf(self, content: Content) -> None:
        file, number = as_file(content.chunks), 1
        next_request = _next_resource if content.head.startswith(b"\n") else _next_prefixed
        try:
            while file.peek(1):
                self._collect(content, number, next_request(file), "protobuf")
                number += 1
        except Refused as refusal:
            content.refuse_unread(number, refusal)

    def _collect(self, content: Content, line: int, request: bytes, encoding: Encoding) -> None:
        try:
            decoded = decode_spans(request, encoding, self.settings, tenant=self.tenant)
        except Refused as refusal:
            self.tally.read += 1
            if line == content.unfinished_line and line > 1 and refusal.code == "undecodable":
                self.tally.ignored["still being written"] += 1
            else:
                content.refuse(line, refusal)
            return
        self._spans += decoded.spans
        self.tally.read += len(decoded.spans) + decoded.refused.total()
        for code in decoded.refused.elements():
            content.refuse(line, decoded.examples[code])
        for span in decoded.spans:
            if span.gives_actions:
                self.tally.mapped += 1
            else:
                self.tally.ignored[_NO_AGENT] += 1


def _finished_first(spans: list[Span]) -> tuple[bool, int]:
    return not any(span.role == "run" for span in spans), spans[-1].end_ns


def _next_prefixed(file: BufferedReader) -> bytes:
    """The Collector's file exporter writes a length before each request."""
    return _read(file, int.from_bytes(_read(file, 4)))


def _next_resource(file: BufferedReader) -> bytes:
    """A bare file may be of any size, but each of its resources is a valid request alone."""
    header = _read(file, 2)
    while header[-1] >= 0x80 and len(header) < 6:
        header += _read(file, 1)
    if not header.startswith(b"\n"):
        raise Refused("undecodable", _BROKEN)
    size = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(header[1:]))
    return header + _read(file, size)


def _read(file: BufferedReader, size: int) -> bytes:
    if size > MAX_RECORD_BYTES:
        raise oversized()
    if len(data := file.read(size)) < size:
        raise Refused("undecodable", _BROKEN)
    return data
