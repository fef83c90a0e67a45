"""The route that reads transitions."""

import re
from contextlib import suppress

from aiohttp import web
from msgspec import json

from fleetpulse.schemas.coercion import clean_name
from fleetpulse.schemas.encoding import transition_to_json
from fleetpulse.schemas.events import TRANSITION_TYPES
from fleetpulse.schemas.refusal import quote
from fleetpulse.schemas.times import format_time, parse_time
from fleetpulse.streams.engine.slices import in_slices
from fleetpulse.streams.serve.history.search import COLUMNS, Key, Order, Search
from fleetpulse.streams.serve.http import query
from fleetpulse.streams.serve.http.common import LOCAL_STATE, READ_MODEL, bad_request
from fleetpulse.streams.serve.http.fleet_reads import QUEUES
from fleetpulse.streams.serve.http.reads import Answer

routes = web.RouteTableDef()

_CURSOR = re.compile(r"(time|emitted)((?:-[0-9a-f]{1,16})+)")
_LOST_PLUS = re.compile(r"(?<=[\d ]) (?=\d\d(?::?\d\d)?$)")


@routes.get("/v1/transitions")
async def _transitions(request: web.Request) -> web.StreamResponse:
    search = _search(request)

    async def answer() -> Answer:
        page, complete = await request.app[READ_MODEL].history.search(search)
        body = {
            "partial": not (complete and request.app[LOCAL_STATE].ready),
            "transitions": [transition_to_json(e.transition) async for e in in_slices(page.found)],
            "next": page.next and "-".join([search.order, *(f"{n:x}" for n in page.next)]),
            "oldest": None if page.oldest is None else format_time(page.oldest),
        }
        return 200, json.encode(body)

    return await request.app[QUEUES]["agent"].serve(request, answer)


def _search(request: web.Request) -> Search:
    since, until = _time(request, "since"), _time(request, "until")
    if since is not None and until is not None and since > until:
        raise bad_request(f"since, {format_time(since)}, is after until, {format_time(until)}.")
    order = _order(request, "emitted" if since is None and until is None else "time")
    return Search(
        limit=query.limit(request),
        order=order,
        tenant=_name(request, "tenant"),
        agent=_name(request, "agent"),
        types=_types(request),
        since=since,
        until=until,
        before=_cursor(request, order),
    )


def _name(request: web.Request, key: str) -> str | None:
    return clean_name(request.query.get(key, "")) or None


def _types(request: web.Request) -> frozenset[str]:
    given = [each.strip() for each in ",".join(request.query.getall("type", ())).split(",")]
    for each in given:
        if each and each not in TRANSITION_TYPES:
            known = ", ".join(TRANSITION_TYPES)
            raise bad_request(f"type must be one of {known}; not {quote(each)}.")
    return frozenset(filter(None, given))


def _time(request: web.Request, key: str) -> int | None:
    if not (text := request.query.get(key, "").strip()):
        return None
    # The `+` of an offset arrives as a space, unless it was percent-encoded.
    with suppress(ValueError):
        return parse_time(_LOST_PLUS.sub("+", text))
    try:
        return parse_time(text)
    except ValueError as error:
        raise bad_request(f"{key}: {error}.") from None


def _order(request: web.Request, default: Order) -> Order:
    given = request.query.get("order") or default
    for order in COLUMNS:
        if order == given:
            return order
    raise bad_request(f"order must be {' or '.join(COLUMNS)}, not {quote(given)}.")


def _cursor(request: web.Request, order: Order) -> Key | None:
    if not (text := request.query.get("cursor")):
        return None
    if match := _CURSOR.fullmatch(text):
        if match[1] != order:
            raise bad_request(f"cursor is from a page with order={match[1]}, not order={order}.")
        key = tuple(int(each, 16) for each in match[2][1:].split("-"))
        if len(key) == len(COLUMNS[order]) and max(key) < 2**63:
            return key
    raise bad_request(f"cursor must be the next of an earlier answer, not {quote(text)}.")
