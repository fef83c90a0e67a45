"""POST /v1/actions."""

from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from aiohttp import web

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.serve.http.chunks import Chunks, chunked
from fleetpulse.streams.serve.http.common import LOCAL_STATE, json_response, latest_now_ms
from fleetpulse.streams.serve.http.intake import INTAKE
from fleetpulse.streams.serve.http.posted_actions import Receipt, decode_actions
from fleetpulse.streams.serve.http.rejection import Rejection
from fleetpulse.streams.serve.http.sink import SINK

routes = web.RouteTableDef()

_CODES = {
    HTTPStatus.BAD_REQUEST: "undecodable",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "too_large",
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE: "undecodable",
}


@routes.post("/v1/actions")
async def _post_actions(request: web.Request) -> web.Response:
    refused, intake = request.app[LOCAL_STATE].counters.refused, request.app[INTAKE]
    decode = partial(_decode, request.app[LOCAL_STATE].room_check())
    try:
        receipt = await intake.take(intake.upload(request), decode, request.app[SINK])
    except Rejection as rejection:
        if code := _CODES.get(rejection.status):
            refused[code] += 1
        return rejection.as_json()
    except Refused as refusal:
        refused[refusal.code] += 1
        return json_response({"error": f"The body was refused: {refusal}."}, 400)
    # Only now, since after a 503 the same refusals come again.
    refused.update(receipt.refused)
    if not receipt.accepted and receipt.refused.keys() == {"over_cap"}:
        error = f"Every action was refused: {receipt.refusals[0].reason}."
        return json_response({"error": error, **_shown(receipt)}, HTTPStatus.CONFLICT)
    if not receipt.accepted:
        return json_response({"error": "The body holds no usable action.", **_shown(receipt)}, 400)
    return json_response(_shown(receipt), 202)


def _decode(check: Callable[[Action], None], body: bytes) -> tuple[Chunks, Receipt]:
    receipt = Receipt()
    actions = decode_actions(body, now_ms(), latest_now_ms(), receipt, check)
    return chunked((action_key(each), encode_action(each)) for each in actions), receipt


def _shown(receipt: Receipt) -> dict[str, object]:
    return {
        "accepted": receipt.accepted,
        "refused": receipt.refused.total(),
        "refusals": receipt.refusals,
        **({"warnings": receipt.warnings} if receipt.warnings else {}),
    }
