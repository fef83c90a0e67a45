"""OTLP over gRPC, on a port of its own. Behind it are the queues and the limits of HTTP."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import grpc
from aiohttp import web

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.otel.raw import Signal
from fleetpulse.streams.serve.http.bodies import MAX_BODY_BYTES
from fleetpulse.streams.serve.http.common import LOCAL_STATE
from fleetpulse.streams.serve.http.connections import STALL_SECONDS
from fleetpulse.streams.serve.http.guard import NO_TOKEN, is_bearer
from fleetpulse.streams.serve.http.lane import Lane
from fleetpulse.streams.serve.http.otlp import export
from fleetpulse.streams.serve.http.rejection import Rejection

_SERVICES: dict[Signal, str] = {"traces": "trace.v1.TraceService", "logs": "logs.v1.LogsService"}


async def serve_grpc(app: web.Application, port: int) -> Any:
    """The server, which runs for as long as it is kept."""
    host = app[LOCAL_STATE].settings.host
    options = {"grpc.max_receive_message_length": MAX_BODY_BYTES, "grpc.so_reuseport": 0}
    server, receiver = grpc.aio.server(options=list(options.items())), _Receiver(app)
    for signal, service in _SERVICES.items():
        # As a stream, a message stays with its sender until there is room for it.
        methods = {"Export": grpc.stream_unary_rpc_method_handler(partial(receiver.export, signal))}
        name = f"opentelemetry.proto.collector.{service}"
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, methods)])
    try:
        server.add_insecure_port(f"[{host}]:{port}" if ":" in host else f"{host or '[::]'}:{port}")
    except RuntimeError:
        raise Failure(f"Cannot listen on {host}:{port}: choose another --grpc-port.") from None
    await server.start()
    return server


class _Receiver:
    def __init__(self, app: web.Application) -> None:
        self._app = app
        # A message's size is not known before it is whole.
        self._lane = Lane("grpc_calls", "gRPC calls", slots=8, waiting=1024, wait_seconds=4)

    async def export(self, signal: Signal, _: object, context: Any) -> bytes:
        token, codes = self._app[LOCAL_STATE].settings.token, grpc.StatusCode
        given = dict(context.invocation_metadata()).get("authorization", "")
        if token and not is_bearer(given, token):
            await context.abort(codes.UNAUTHENTICATED, NO_TOKEN)
        try:
            body = self._message(context)
            return (await export(self._app, body, signal, "protobuf")).SerializeToString()
        except Refused as refusal:
            code, reason = codes.INVALID_ARGUMENT, f"The request was refused: {refusal.reason}."
        except Rejection as rejection:
            again = rejection.status in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.REQUEST_TIMEOUT)
            code, reason = codes.UNAVAILABLE if again else codes.INVALID_ARGUMENT, str(rejection)
        await context.abort(code, reason)
        raise AssertionError("abort raises")

    @asynccontextmanager
    async def _message(self, context: Any) -> AsyncIterator[tuple[bytes, str]]:
        await self._lane.enter()
        try:
            try:
                message = await asyncio.wait_for(context.read(), STALL_SECONDS)
            except TimeoutError:
                raise Rejection(
                    HTTPStatus.REQUEST_TIMEOUT, "The message came too slowly."
                ) from None
            if message is grpc.aio.EOF:
                raise Rejection(HTTPStatus.BAD_REQUEST, "The message is missing or too large.")
            yield message, "identity"
        finally:
            self._lane.leave()
