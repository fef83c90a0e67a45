"""What the routes share."""

from aiohttp import web
from msgspec import json

from fleetpulse.streams.serve.readmodel.model import ReadModel
from fleetpulse.streams.stages.local_state import LocalState

LOCAL_STATE = web.AppKey("local_state", LocalState)
READ_MODEL = web.AppKey("read_model", ReadModel)


def json_response(body: object, status: int = 200) -> web.Response:
    return web.Response(body=json.encode(body), status=status, content_type="application/json")
