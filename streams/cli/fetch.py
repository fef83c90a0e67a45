"""Asking a running worker for its scorecard."""

from http.client import HTTPException
from urllib.parse import urlencode, urlsplit

import msgspec

from fleetpulse.scorers.model import Card
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.tools.http_client import get

_ROUTE = "/v1/scorecard"
_TIMEOUT_SECONDS = 60


class _Tenant(msgspec.Struct):
    agents: dict[str, Card]


class _Outline(msgspec.Struct):
    """Enough of a scorecard to tell it from some other service's JSON."""

    at: str
    tenants: dict[str, _Tenant]


def fetch_scorecard(url: str, token: str | None, agent: str | None = None) -> Card:
    """With only the agents of one name, if that is given.

    Raises Failure, with a sentence for the user.
    """
    where = _base_url(url)
    if token and not token.isprintable():
        raise UsageFailure("The token holds a line break or another control character.")
    query = "?" + urlencode({"agent": agent}, errors="replace") if agent else ""
    try:
        status, body, _ = get(where, _ROUTE + query, _TIMEOUT_SECONDS, token)
    except (OSError, HTTPException) as error:
        why = getattr(error, "strerror", None) or (
            "timed out" if isinstance(error, TimeoutError) else "no HTTP answer"
        )
        raise Failure(
            f"No worker answers at {where} ({why}): "
            "start one with `fleetpulse up`, or give its --url, or files to read."
        ) from None
    if status in (401, 403):
        problem = "refused the token" if token else "wants a token"
        raise Failure(f"The worker at {where} {problem}: set FLEETPULSE_TOKEN to its own.")
    if status != 200:
        raise Failure(f"{where} answered {_ROUTE} with HTTP {status}, not with a scorecard.")
    try:
        scorecard: Card = msgspec.json.decode(body)
        msgspec.convert(scorecard, _Outline)
    except msgspec.DecodeError:
        raise Failure(f"What answers at {where} is not a fleetpulse worker.") from None
    return scorecard


def _base_url(url: str) -> str:
    """The URL is never quoted in a refusal, since it may hold a password."""
    try:
        address = urlsplit(url if "://" in url else f"http://{url}")
        host = (address.hostname or "").encode("idna").decode()
        usable = address.scheme in ("http", "https") and address.port != 0 and host.isprintable()
    except ValueError:
        usable = False
    if not usable or not host or " " in host:
        raise UsageFailure("--url takes an address like http://127.0.0.1:6066.")
    if "@" in address.netloc:
        raise UsageFailure("--url takes no user or password: set FLEETPULSE_TOKEN instead.")
    return address._replace(path=address.path.rstrip("/").removesuffix(_ROUTE), query="").geturl()
