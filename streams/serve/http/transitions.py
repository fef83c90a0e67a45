"""The route that reads transitions."""

from aiohttp import web
from msgspec import json

from fleetpulse.schemas.events import TRANSITION_TYPES
from fleetpulse.schemas.refusal import quote
from fleetpulse.streams.serve.http import query
from fleetpulse.streams.serve.http.answers import Answers
from fleetpulse.streams.serve.http.common import LOCAL_STATE, READ_MODEL, bad_request

TRANSITIONS = web.AppKey("transitions", Answers)

routes = web.RouteTableDef()


@routes.get("/v1/transitions")
async def _transitions(request: web.Request) -> web.StreamResponse:
    tenant, agent, kind = (query.name(request, key) for key in ("tenant", "agent", "type"))
    if kind and kind not in TRANSITION_TYPES:
        raise bad_request(f"type must be one of {', '.join(TRANSITION_TYPES)}; not {quote(kind)}.")
    recent = request.app[READ_MODEL].recent
    complete = recent.caught_up and request.app[LOCAL_STATE].ready
    found = [
        each.json
        for each in recent.entries
        if tenant in (None, each.tenant)
        and agent in (None, each.agent)
        and kind in (None, each.type)
    ]
    body = json.encode({"partial": not complete, "transitions": found[: query.limit(request)]})
    return await request.app[TRANSITIONS].send(request, 200, "application/json", body)
