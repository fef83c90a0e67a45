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
from fleetpulse.streams.ingest.files.json_records import (
    json_records,
    looks_like_json,
    without_trailing_commas,
)
from fleetpulse.streams.ingest.files.reader import Confidence, Reader
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.files.unpacking import codec_of, unzstd
from fleetpulse.streams.ingest.otel.assembler import Assembler
from fleetpulse.streams.ingest.otel.decoding import (
    DecodedSpans,
    Encoding,
    decode_spans,
    encoding_of,
)
from fleetpulse.streams.ingest.otel.guessing import Fingerprints
from fleetpulse.streams.ingest.otel.ignored import REASONS, Ignored
from fleetpulse.streams.ingest.otel.ordering import by_trace
from fleetpulse.streams.ingest.otel.span import Span
from fleetpulse.streams.ingest.otel.trace import Trace

_JSON_REQUEST = re.compile(rb'\{\s*"resource(?:Spans|Logs)"\s*:')
_JSON_METRICS = re.compile(rb'\s*\{\s*"resourceMetrics"\s*:')
# The Collector's file exporter writes a length before each request, unless it is plain JSON.
_PREFIXED = re.compile(rb"[\0-\7]...(?:\n|\x28\xb5\x2f\xfd)", re.DOTALL)
# A span's two ids. The Collector writes its fields backwards.
_PROTOBUF_IDS = re.compile(rb"\n\x10.{16}\x12\x08|\x12\x08.{8}\n\x10", re.DOTALL)
_BROKEN = "it is cut short, or no protobuf"


class OtlpReader(Reader):
    name = "otlp"
    title = "OpenTelemetry traces"
    why_no_actions = "no span is an agent's, by the GenAI or the OpenInference conventions"

    def __init__(self, settings: Settings, tenant: str, tally: Tally) -> None:
        super().__init__(settings, tenant, tally)
        self._spans: list[Span] = []
        self._useful = 0

    @property
    def progress(self) -> int:
        return self._useful

    @staticmethod
    def confidence(content: Content) -> Confidence:
        head = content.head
        prefixed, has_ids = _PREFIXED.match(head), _PROTOBUF_IDS.search(head)
        if (prefixed and codec_of(head[4:])) or (has_ids and (prefixed or head.startswith(b"\n"))):
            return Confidence.CERTAIN
        if _JSON_REQUEST.search(content.sample):
            return Confidence.CERTAIN if looks_like_json(content.sample) else Confidence.WEAK
        return Confidence.NONE

    def read(self, content: Content) -> Iterator[Action]:
        """Only collects spans, because a run's spans may lie in several files, in any order."""
        bare = content.head.startswith(b"\n") and not _JSON_REQUEST.search(content.sample[:100])
        if bare or _PREFIXED.match(content.head):
            self._read_protobuf(content)
        else:
            for line, record in json_records(content):
                self._collect(content, line, record, "json")
        return iter(())

    def finish(self) -> Iterator[Action]:
        settings, fingerprints = self.settings, Fingerprints({})
        now = max([self.now_ms, *(span.time for span in self._spans)])
        actions: list[Action] = []
        # Their fingerprints must be known before any guess.
        traces = sorted(by_trace(self._spans).values(), key=_finished_first)
        repeats = len(self._spans) - sum(map(len, traces))
        self._ignore(Counter({(None, "repeated"): repeats}))
        for spans in traces:
            trace = Trace()
            assembler = Assembler(trace, fingerprints, settings, settings.otel_max_spans)
            out = assembler.add(spans)
            silence_seconds = settings.of(spans[0].tenant).silence_seconds
            if 0 < silence_seconds * SECOND_MS <= now - spans[-1].time:
                assembler.give_up_waiting()
            actions += out.actions
            held = [span for branch in trace.branches.values() for span in branch.held]
            if trace.has_root:
                out.ignored.update((span.service, "unowned") for span in held)
            else:
                self.tally.pending += len(held)
                self.tally.mapped -= len(held)
            self._ignore(out.ignored)
        yield from sorted(actions, key=attrgetter("time"))

    def _ignore(self, ignored: Ignored) -> None:
        for (_, reason), count in (+ignored).items():
            self.tally.ignored[REASONS[reason]] += count
            self.tally.mapped -= count

    def _read_protobuf(self, content: Content) -> None:
        file, number = as_file(content.chunks), 1
        next_request = _next_resource if content.head.startswith(b"\n") else _next_prefixed
        try:
            while file.peek(1):
                request = next_request(file)
                self._collect(content, number, request, encoding_of(request))
                number += 1
        except Refused as refusal:
            content.refuse_unread(number, refusal)

    def _collect(self, content: Content, line: int, request: bytes, encoding: Encoding) -> None:
        if encoding == "json" and _JSON_METRICS.match(request):
            self.tally.read += 1
            self.tally.ignored["metrics"] += 1
            return
        try:
            decoded = self._decode(request, encoding)
        except Refused as refusal:
            self.tally.read += 1
            if line == content.unfinished_line and line > 1 and refusal.code == "undecodable":
                self.tally.ignored["still being written"] += 1
            else:
                content.refuse(line, refusal)
            return
        self._spans += decoded.spans
        taken = len(decoded.spans) + decoded.ignored.total()
        self.tally.read += taken + decoded.refused.total()
        self.tally.mapped += taken
        self._ignore(decoded.ignored)
        self._useful += sum(span.gives_actions for span in decoded.spans)
        for code in decoded.refused.elements():
            content.refuse(line, decoded.examples[code])

    def _decode(self, request: bytes, encoding: Encoding) -> DecodedSpans:
        try:
            return decode_spans(request, encoding, self.settings, tenant=self.tenant)
        except Refused:
            if encoding != "json":
                raise
        repaired = without_trailing_commas(request)
        return decode_spans(repaired, encoding, self.settings, tenant=self.tenant)


def _finished_first(spans: list[Span]) -> tuple[bool, int]:
    return not any(span.role == "run" for span in spans), spans[-1].end_ns


def _next_prefixed(file: BufferedReader) -> bytes:
    request = _read(file, int.from_bytes(_read(file, 4)))
    if codec_of(request) != "zstd":
        return request
    try:
        request = unzstd(request, MAX_RECORD_BYTES + 1)
    except EOFError:
        raise Refused("undecodable", "its zstd data is damaged") from None
    if len(request) > MAX_RECORD_BYTES:
        raise oversized()
    return request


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
