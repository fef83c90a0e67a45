"""GET /v1/transitions."""

from aiohttp import web

from fleetpulse.schemas.events import TRANSITION_TYPES
from fleetpulse.schemas.refusal import quote
from fleetpulse.streams.serve.http import query
from fleetpulse.streams.serve.http.bodies import bad_request
from fleetpulse.streams.serve.http.common import LOCAL_STATE, READ_MODEL, json_response

routes = web.RouteTableDef()


@routes.get("/v1/transitions")
async def _transitions(request: web.Request) -> web.Response:
    tenant, agent, kind = (query.name(request, key) for key in ("tenant", "agent", "type"))
    if kind and kind not in TRANSITION_TYPES:
        raise bad_request(f"type must be one of {', '.join(TRANSITION_TYPES)}; not {quote(kind)}.")
    recent = request.app[READ_MODEL].recent
    partial = not (recent.caught_up and request.app[LOCAL_STATE].ready)
    found = [
        each.json
        for each in recent.entries
        if tenant in (None, each.tenant)
        and agent in (None, each.agent)
        and kind in (None, each.type)
    ]
    return json_response({"partial": partial, "transitions": found[: query.limit(request)]})
