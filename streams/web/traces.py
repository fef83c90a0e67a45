"""POST /v1/traces: OTLP over HTTP."""

from aiohttp import web

routes = web.RouteTableDef()
