"""POST /v1/traces: OTLP over HTTP. The spans are stripped and written to the span feed."""

import asyncio
from http import HTTPStatus

import msgspec
from aiohttp import web
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import StringValue
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.ingest.otel.decoding import DecodedSpans, Encoding, decode_spans
from fleetpulse.streams.ingest.otel.records import pack
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.serve.http.bodies import read_body
from fleetpulse.streams.serve.http.common import LOCAL_STATE
from fleetpulse.streams.serve.http.sink import SPAN_SINK

routes = web.RouteTableDef()

_JSON = "application/json"
_ENCODINGS: dict[str, Encoding] = {
    "application/x-protobuf": "protobuf",
    "application/protobuf": "protobuf",
    _JSON: "json",
}
_STATUS_MESSAGE_TAG = b"\x12"


@routes.post("/v1/traces")
async def _traces(request: web.Request) -> web.Response:
    if not (encoding := _ENCODINGS.get(request.content_type)):
        reason = f"Content-Type must be application/x-protobuf or {_JSON}."
        return _failure(request, HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
    app, settings = request.app, request.app[LOCAL_STATE].settings
    try:
        body = await read_body(request)
        decoded = await asyncio.to_thread(
            decode_spans, body, encoding, settings, arrival_ms=now_ms()
        )
        await app[SPAN_SINK].send(await asyncio.to_thread(pack, decoded.spans), len(decoded.spans))
    except web.HTTPClientError as error:
        return _failure(request, error.status, msgspec.json.decode(error.text or "")["error"])
    except Refused as refusal:
        app[LOCAL_STATE].counters.refused[refusal.code] += 1
        too_large = refusal.code == "too_large"
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if too_large else HTTPStatus.BAD_REQUEST
        return _failure(request, status, f"The body was refused: {refusal.reason}.")
    except BrokerAway as away:
        return _failure(request, HTTPStatus.SERVICE_UNAVAILABLE, str(away))
    app[LOCAL_STATE].counters.refused.update(decoded.refused)
    response = _response(decoded)
    if encoding == "json":
        return web.Response(body=msgspec.json.encode(MessageToDict(response)), content_type=_JSON)
    return web.Response(body=response.SerializeToString(), content_type=request.content_type)


def _response(decoded: DecodedSpans) -> Message:
    response = ExportTraceServiceResponse()
    if decoded.refused:
        response.partial_success.rejected_spans = decoded.refused.total()
        response.partial_success.error_message = "; ".join(map(str, decoded.examples.values()))
    return response


def _failure(request: web.Request, status: int, reason: str) -> web.Response:
    """A `google.rpc.Status`, in the request's encoding."""
    if _ENCODINGS.get(request.content_type) != "protobuf":
        body = msgspec.json.encode({"message": reason})
        return web.Response(status=status, body=body, content_type=_JSON)
    # One string under another field number, which is not worth a dependency.
    body = _STATUS_MESSAGE_TAG + StringValue(value=reason).SerializeToString()[1:]
    return web.Response(status=status, body=body, content_type=request.content_type)
