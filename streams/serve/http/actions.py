"""POST /v1/actions."""

import asyncio

from aiohttp import hdrs, web

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.serve.http.bodies import read_body
from fleetpulse.streams.serve.http.common import LOCAL_STATE, json_response
from fleetpulse.streams.serve.http.posted_actions import PostedActions, decode_actions
from fleetpulse.streams.serve.http.sink import SINK

RETRY_AFTER_SECONDS = 5

routes = web.RouteTableDef()


@routes.post("/v1/actions")
async def _post_actions(request: web.Request) -> web.Response:
    refused = request.app[LOCAL_STATE].counters.refused
    try:
        posted = await asyncio.to_thread(decode_actions, await read_body(request), now_ms())
    except web.HTTPClientError as error:
        too_large = isinstance(error, web.HTTPRequestEntityTooLarge)
        refused["too_large" if too_large else "undecodable"] += 1
        raise
    except Refused as refusal:
        refused[refusal.code] += 1
        return json_response({"error": f"The body was refused: {refusal}."}, 400)

    try:
        await request.app[SINK].send(posted.actions)
    except BrokerAway as away:
        response = json_response({"error": str(away)}, 503)
        response.headers[hdrs.RETRY_AFTER] = str(RETRY_AFTER_SECONDS)
        return response
    # Only now, since after a 503 the same refusals come again.
    refused.update(posted.refused)
    if not posted.actions:
        return json_response({"error": "The body holds no usable action.", **_receipt(posted)}, 400)
    return json_response(_receipt(posted), 202)


def _receipt(posted: PostedActions) -> dict[str, object]:
    return {
        "accepted": len(posted.actions),
        "refused": posted.refused.total(),
        "refusals": posted.refusals,
        **({"warnings": posted.warnings} if posted.warnings else {}),
    }
