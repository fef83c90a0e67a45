"""The routes of a worker."""

import asyncio
from contextlib import nullcontext

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.serve.http import (
    actions,
    concerns,
    fleet_reads,
    forgetting,
    mutes,
    page,
    scores,
    traces,
    transitions,
)
from fleetpulse.streams.serve.http.answers import Answers
from fleetpulse.streams.serve.http.common import LOCAL_STATE, READ_MODEL, json_response
from fleetpulse.streams.serve.http.connections import HANDLER_ARGS
from fleetpulse.streams.serve.http.guard import explain_no_route, refuse_foreign, require_token
from fleetpulse.streams.serve.http.intake import INTAKE, Intake
from fleetpulse.streams.serve.http.sink import ACTIONS, SINK, SPAN_SINK, SPANS, Sink
from fleetpulse.streams.serve.http.turned_away import TURNED_AWAY, TurnedAway
from fleetpulse.streams.serve.http.uptime import Uptime
from fleetpulse.streams.serve.metrics.scrape import scrape
from fleetpulse.streams.serve.readmodel.model import ReadModel
from fleetpulse.streams.stages.local_state import LocalState

routes = web.RouteTableDef()

_SCRAPES = web.AppKey("scrapes", Answers)


def make_app(local_state: LocalState) -> web.Application:
    guards = [require_token, refuse_foreign, explain_no_route]
    app = web.Application(handler_args=HANDLER_ARGS, middlewares=guards)
    settings, topics = local_state.settings, Topics(local_state.settings.prefix)
    app[LOCAL_STATE] = local_state
    app[TURNED_AWAY] = TurnedAway(local_state.counters.overflow)
    app[READ_MODEL] = ReadModel(local_state)
    app[fleet_reads.QUEUES] = fleet_reads.queues()
    app[_SCRAPES] = Answers()
    app[mutes.WRITES] = mutes.writes()
    app[forgetting.WRITES] = forgetting.writes()
    uptime = Uptime()
    app[INTAKE] = Intake(uptime, app[TURNED_AWAY])
    app[SINK] = Sink(settings, topics.actions, ACTIONS, uptime)
    app[SPAN_SINK] = Sink(settings, topics.span_feed, SPANS, uptime)
    app.cleanup_ctx.append(uptime.watch)
    app.on_cleanup.append(_close)
    app.add_routes(routes)
    for module in (actions, concerns, forgetting, mutes, page, scores, traces, transitions):
        app.add_routes(module.routes)
    return app


async def drain(app: web.Application, seconds: float) -> None:
    """Wait for Kafka to take what was posted. Call it before the process ends or starts over."""
    await asyncio.gather(app[SINK].drain(seconds), app[SPAN_SINK].drain(seconds))


async def _close(app: web.Application) -> None:
    app[INTAKE].close()
    app[SINK].close()
    app[SPAN_SINK].close()


@routes.get("/healthz")
async def _healthz(request: web.Request) -> web.Response:
    return json_response({"status": "alive"})


@routes.get("/readyz")
async def _readyz(request: web.Request) -> web.Response:
    if (local_state := request.app[LOCAL_STATE]).ready:
        held = sorted({part.number for part in local_state.partitions})
        standbys = sorted(local_state.engine.standbys if local_state.engine else ())
        return json_response({"status": "ready", "partitions": held, "standbys": standbys})
    return json_response({"status": local_state.why_not_ready}, 503)


@routes.get("/metrics")
async def _metrics(request: web.Request) -> web.StreamResponse:
    local_state = request.app[LOCAL_STATE]
    with local_state.engine.foreground if local_state.engine else nullcontext():
        body = await scrape(local_state)
    return await request.app[_SCRAPES].send(request, 200, CONTENT_TYPE_PLAIN_0_0_4, body)
