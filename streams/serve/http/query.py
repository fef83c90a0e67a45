"""Reading a request's parameters. Each raises a 400 that says what is wrong."""

from collections.abc import Collection

from aiohttp import web

from fleetpulse.schemas.refusal import quote, suggest
from fleetpulse.streams.serve.http.common import bad_request

_DEFAULT_LIMIT, _MAX_LIMIT = 100, 1000
_MAX_OFFSET = 10**9


def name(request: web.Request, key: str) -> str | None:
    """From the path, or else the query. An empty one counts as left out."""
    return request.match_info.get(key) or request.query.get(key) or None


def only(request: web.Request, *known: str) -> None:
    """For a route that deletes, where a slip must not fall back on some other subject."""
    for key, value in request.query.items():
        if key not in known:
            hint = suggest(key, known) or "."
            raise bad_request(f"This route takes no parameter {quote(key)}{hint}")
        if not value.strip():
            raise bad_request(f"{key} is empty.")
        if len(request.query.getall(key)) > 1:
            raise bad_request(f"{key} is given more than once.")


def choice(request: web.Request, key: str, known: Collection[str]) -> str | None:
    given = request.query.get(key, "").strip().lower()
    if given and given not in known:
        hint = suggest(given, known) or f"; there are {', '.join(known)}"
        raise bad_request(f"There is no {key} {quote(given)}{hint}")
    return given or None


def limit(request: web.Request, default: int = _DEFAULT_LIMIT) -> int:
    return _number(request, "limit", default, range(1, _MAX_LIMIT + 1))


def offset(request: web.Request) -> int:
    return _number(request, "offset", 0, range(_MAX_OFFSET + 1))


def _number(request: web.Request, key: str, default: int, allowed: range) -> int:
    text = request.query.get(key) or str(default)
    try:
        if (number := int(text)) in allowed:
            return number
    except ValueError:
        pass
    raise bad_request(
        f"{key} must be a whole number from {allowed[0]} to {allowed[-1]:,}, not {quote(text)}."
    )
