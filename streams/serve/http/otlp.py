"""What OTLP over HTTP and over gRPC share: a request is stripped and written to the span feed."""

from functools import partial

from aiohttp import web
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.otel.decoding import DecodedSpans, Encoding, decode_spans
from fleetpulse.streams.ingest.otel.raw import Signal
from fleetpulse.streams.ingest.otel.records import pack_lazily
from fleetpulse.streams.serve.http.chunks import Chunks, chunked
from fleetpulse.streams.serve.http.common import LOCAL_STATE, latest_now_ms
from fleetpulse.streams.serve.http.intake import INTAKE, Body
from fleetpulse.streams.serve.http.sink import SPAN_SINK


async def export(app: web.Application, body: Body, signal: Signal, encoding: Encoding) -> Message:
    """Return the response once Kafka has the spans. Raises `Rejection` or `Refused`."""
    local_state = app[LOCAL_STATE]
    decode = partial(_decode, signal, encoding, local_state.settings)
    try:
        decoded = await app[INTAKE].take(body, decode, app[SPAN_SINK])
    except Refused as refusal:
        local_state.counters.refused[refusal.code] += 1
        raise
    local_state.counters.refused.update(decoded.refused)
    local_state.counters.spans.ignore(decoded.ignored)
    return _response(signal, decoded)


def _decode(
    signal: Signal, encoding: Encoding, settings: Settings, body: bytes
) -> tuple[Chunks, DecodedSpans]:
    decoded = decode_spans(body, encoding, settings, signal=signal, arrival_ms=latest_now_ms())
    spans, decoded.spans = decoded.spans, []  # Only the chunks wait for Kafka.
    return chunked(pack_lazily(spans)), decoded


def _response(signal: Signal, decoded: DecodedSpans) -> Message:
    traces, logs = ExportTraceServiceResponse(), ExportLogsServiceResponse()
    response = traces if signal == "traces" else logs
    if rejected := decoded.refused.total():
        traces.partial_success.rejected_spans = logs.partial_success.rejected_log_records = rejected
        response.partial_success.error_message = "; ".join(map(str, decoded.examples.values()))
    return response
