"""The routes that list, set and end mutes."""

import asyncio
import time
from http import HTTPStatus

from aiohttp import web
from msgspec import DecodeError, Struct, json

from fleetpulse.schemas.mutes import Mute, Scope
from fleetpulse.scorers.muting import new_mute, scope_of
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.mutes import write_mute
from fleetpulse.streams.serve.http import connections, query
from fleetpulse.streams.serve.http.common import LOCAL_STATE, bad_request, json_response
from fleetpulse.streams.serve.http.lane import Lane
from fleetpulse.streams.serve.http.rejection import Rejection

WRITES = web.AppKey("mute_writes", Lane)

routes = web.RouteTableDef()

_MAX_BODY_BYTES = 16 * 1024
_READ_BACK_SECONDS = 5
_RETRY_SECONDS = 5


class _Request(Struct, forbid_unknown_fields=True):
    seconds: float
    tenant: str | None = None
    agent: str | None = None
    concern: str | None = None
    note: str = ""


def writes() -> Lane:
    return Lane("http_sending", "mutes", 1, 32, 15)


@routes.get("/v1/mutes")
async def _list(request: web.Request) -> web.Response:
    follower = request.app[LOCAL_STATE].mutes
    mutes = [each.card() for each in follower.mutes.active(now_ms())]
    return json_response({"partial": not follower.loaded, "mutes": mutes})


@routes.post("/v1/mutes")
async def _set(request: web.Request) -> web.Response:
    try:
        async with asyncio.timeout(connections.STALL_SECONDS):
            body = await request.clone(client_max_size=_MAX_BODY_BYTES).read()
        asked = json.decode(body, type=_Request)
        scope = scope_of(asked.tenant, asked.agent, asked.concern)
        held = request.app[LOCAL_STATE].mutes.mutes
        mute = new_mute(scope, asked.seconds, asked.note, now_ms(), held)
    except web.HTTPRequestEntityTooLarge as refusal:
        return json_response(
            {"error": f"A mute is at most {_MAX_BODY_BYTES:,} bytes."}, refusal.status
        )
    except TimeoutError:
        return json_response({"error": "The body stalled."}, HTTPStatus.REQUEST_TIMEOUT)
    except (DecodeError, ValueError, RecursionError) as error:
        raise bad_request(f"That is no mute: {error}.") from None
    return await _write(request, scope, mute) or json_response(mute.card(), HTTPStatus.CREATED)


@routes.delete("/v1/mutes")
async def _end(request: web.Request) -> web.Response:
    try:
        scope = scope_of(*(query.name(request, key) for key in Scope._fields))
    except ValueError as error:
        raise bad_request(f"That is no mute: {error}.") from None
    follower = request.app[LOCAL_STATE].mutes
    unknown = follower.loaded and follower.mutes.of(scope, now_ms()) is None
    # It is ended all the same, as another worker may have set it a moment ago.
    if refusal := await _write(request, scope, None):
        return refusal
    if unknown:
        return json_response({"error": f"There is no mute of {scope}."}, HTTPStatus.NOT_FOUND)
    return json_response(scope._asdict())


async def _write(request: web.Request, scope: Scope, mute: Mute | None) -> web.Response | None:
    """A refusal, or None once this worker has read its own write back."""
    local_state, lane = request.app[LOCAL_STATE], request.app[WRITES]
    try:
        await lane.enter()
    except Rejection as rejection:
        return rejection.as_json()
    try:
        await asyncio.to_thread(write_mute, local_state.settings, scope, mute)
    except Failure as failure:
        return Rejection(HTTPStatus.SERVICE_UNAVAILABLE, str(failure), _RETRY_SECONDS).as_json()
    finally:
        lane.leave()
    until = time.monotonic() + _READ_BACK_SECONDS
    while local_state.mutes.mutes.of(scope, now_ms()) != mute and time.monotonic() < until:
        await asyncio.sleep(0.02)
    return None
