"""The routes of a worker."""

from aiohttp import web
from msgspec import json
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from fleetpulse.streams.metrics.scrape import scrape
from fleetpulse.streams.stages.holdings import Holdings

HOLDINGS = web.AppKey("holdings", Holdings)
routes = web.RouteTableDef()


def make_app(holdings: Holdings) -> web.Application:
    app = web.Application()
    app[HOLDINGS] = holdings
    app.add_routes(routes)
    return app


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(body=json.encode(body), status=status, content_type="application/json")


@routes.get("/healthz")
async def _healthz(request: web.Request) -> web.Response:
    return json_response({"status": "alive"})


@routes.get("/readyz")
async def _readyz(request: web.Request) -> web.Response:
    if request.app[HOLDINGS].ready:
        return json_response({"status": "ready"})
    return json_response({"status": "loading state, or out of touch with the broker"}, 503)


@routes.get("/metrics")
async def _metrics(request: web.Request) -> web.Response:
    body = await scrape(request.app[HOLDINGS])
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


@routes.get("/v1/scorecard")
async def _scorecard(request: web.Request) -> web.Response:
    return json_response(await request.app[HOLDINGS].scorecard())
