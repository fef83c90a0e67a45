"""What the routes that read the fleet share: a queue, a source, and a stamp on each answer."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import json

from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.model import Card
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.serve.http.common import READ_MODEL
from fleetpulse.streams.serve.http.reads import Answer, Reads
from fleetpulse.streams.serve.readmodel.model import Fleet

_Cost = Literal["cards", "list", "agent"]
_Question = Callable[[web.Request, Fleet], Awaitable[Card]]

QUEUES = web.AppKey("queues", dict[_Cost, Reads])


class Missing(Exception):
    """Holds what was not found, as in "tenant 'acme'"."""


def queues() -> dict[_Cost, Reads]:
    """One for each cost, so that the page and a single card never wait for a scorecard."""
    return {
        "cards": Reads("reads of whole tenants"),
        "list": Reads("lists"),
        "agent": Reads("reads of an agent"),
    }


def from_fleet(cost: _Cost) -> Callable[[_Question], Handler]:
    return lambda question: partial(_serve, cost, question)


async def _serve(cost: _Cost, question: _Question, request: web.Request) -> web.StreamResponse:
    """Every answer, a 404 too, says how old it is and whether it covers the whole fleet."""

    async def answer(fleet: Fleet) -> Answer:
        stamp = {
            "at": format_time(fleet.at),
            "now": format_time(now_ms()),
            "partial": fleet.partial,
            **fleet.freshness._asdict(),
        }
        try:
            return 200, json.encode(stamp | await question(request, fleet))
        except Missing as missing:
            where = " on this worker, though another may hold it" if fleet.partial else ""
            return 404, json.encode({"error": f"There is no {missing}{where}.", **stamp})

    return await request.app[QUEUES][cost].serve(
        request, partial(request.app[READ_MODEL].ask, answer)
    )
