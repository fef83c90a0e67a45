"""`DELETE` on a tenant or an agent."""

import asyncio
from http import HTTPStatus

from aiohttp import web

from fleetpulse.schemas.coercion import as_name
from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.forgetting import Forget, send_forget
from fleetpulse.streams.serve.http import query
from fleetpulse.streams.serve.http.common import LOCAL_STATE, READ_MODEL, bad_request, json_response
from fleetpulse.streams.serve.http.lane import Lane
from fleetpulse.streams.serve.http.rejection import Rejection
from fleetpulse.streams.serve.http.scores import AGENT, TENANT, agent_name
from fleetpulse.streams.serve.readmodel.model import Fleet

WRITES = web.AppKey("forget_writes", Lane)

routes = web.RouteTableDef()

_RETRY_SECONDS = 5


def writes() -> Lane:
    return Lane("http_sending", "requests to forget", 2, 64, 15)


@routes.delete(TENANT)
@routes.delete(AGENT)
async def _forget_by_path(request: web.Request) -> web.Response:
    query.only(request)
    names = request.match_info
    return await _forget(request, Forget(names["tenant"], names.get("agent")))


@routes.delete("/v1/agent")
async def _forget_by_query(request: web.Request) -> web.Response:
    query.only(request, "tenant", "agent")
    return await _forget(request, Forget(*agent_name(request)))


async def _forget(request: web.Request, asked: Forget) -> web.Response:
    """The partition's owner does it, in its turn. So the answer only says that Kafka has it."""

    async def surely_unknown(fleet: Fleet) -> bool:
        if fleet.partial or fleet.freshness.stale:
            return False
        if asked.agent is not None:
            return not await fleet.agents([(asked.tenant, asked.agent)])
        return not (await fleet.tenant_rows(asked.tenant) or await fleet.rows(asked.tenant))

    try:
        agent = None if asked.agent is None else as_name("agent", asked.agent)
        asked = Forget(as_name("tenant", asked.tenant), agent)
    except Refused as refusal:
        raise bad_request(f"That is no name: {refusal}.") from None
    lane = request.app[WRITES]
    try:
        await lane.enter()
    except Rejection as rejection:
        return rejection.as_json()
    try:
        unknown = await request.app[READ_MODEL].ask(surely_unknown)
        # Even then, since its first actions may be in Kafka and not scored yet.
        await asyncio.to_thread(send_forget, request.app[LOCAL_STATE].settings, asked)
    except Failure as failure:
        return Rejection(HTTPStatus.SERVICE_UNAVAILABLE, str(failure), _RETRY_SECONDS).as_json()
    finally:
        lane.leave()
    if unknown:
        return json_response({"error": f"The workers do not know {asked}."}, HTTPStatus.NOT_FOUND)
    body = {"tenant": asked.tenant, "agent": asked.agent, "request": asked.id}
    return json_response(body, HTTPStatus.ACCEPTED)
