"""OTLP over HTTP, and what came of the spans."""

from http import HTTPStatus

import msgspec
from aiohttp import web
from google.protobuf.json_format import MessageToDict
from google.protobuf.wrappers_pb2 import StringValue

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.ingest.otel.decoding import Encoding
from fleetpulse.streams.ingest.otel.raw import Signal
from fleetpulse.streams.serve.http.common import LOCAL_STATE, json_response
from fleetpulse.streams.serve.http.intake import INTAKE
from fleetpulse.streams.serve.http.otlp import export
from fleetpulse.streams.serve.http.rejection import Rejection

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
    return await _export(request, "traces")


@routes.post("/v1/logs")
async def _logs(request: web.Request) -> web.Response:
    return await _export(request, "logs")


@routes.get("/v1/spans")
async def _spans(request: web.Request) -> web.Response:
    counts = request.app[LOCAL_STATE].counters.spans
    ignored: dict[str, dict[str, int]] = {service: {} for service in counts.received}
    for (service, reason), count in counts.ignored.most_common():
        ignored[service][reason] = count
    services = [
        {"service": service, "spans": spans, "without_action": ignored[service]}
        for service, spans in counts.received.most_common()
    ]
    return json_response({"services": services})


async def _export(request: web.Request, signal: Signal) -> web.Response:
    if not (encoding := _ENCODINGS.get(request.content_type)):
        reason = f"Content-Type must be application/x-protobuf or {_JSON}."
        return _failure(request, HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
    try:
        response = await export(request.app, request.app[INTAKE].upload(request), signal, encoding)
    except Rejection as rejection:
        failure = _failure(request, rejection.status, str(rejection))
        failure.headers.update(rejection.headers)
        return failure
    except Refused as refusal:
        too_large = refusal.code == "too_large"
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if too_large else HTTPStatus.BAD_REQUEST
        return _failure(request, status, f"The body was refused: {refusal.reason}.")
    if encoding == "json":
        return web.Response(body=msgspec.json.encode(MessageToDict(response)), content_type=_JSON)
    return web.Response(body=response.SerializeToString(), content_type=request.content_type)


def _failure(request: web.Request, status: int, reason: str) -> web.Response:
    """A `google.rpc.Status`, in the request's encoding."""
    if _ENCODINGS.get(request.content_type) != "protobuf":
        body = msgspec.json.encode({"message": reason})
        return web.Response(status=status, body=body, content_type=_JSON)
    # One string under another field number, which is not worth a dependency.
    body = _STATUS_MESSAGE_TAG + StringValue(value=reason).SerializeToString()[1:]
    return web.Response(status=status, body=body, content_type=request.content_type)
