"""Asking a running worker for its scorecard."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import SplitResult, quote, urlencode, urlsplit

import msgspec

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.model import Card
from fleetpulse.streams.errors import Failure, UsageFailure

_ROUTE = "/v1/scorecard"
_TIMEOUT_SECONDS = 60
_CONNECTIONS = {"http": HTTPConnection, "https": HTTPSConnection}
_LOOPBACK_OF_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


class _Tenant(msgspec.Struct):
    agents: dict[str, Card]


class _Outline(msgspec.Struct):
    """Enough of a scorecard to tell it from some other service's JSON."""

    at: str
    tenants: dict[str, _Tenant]


def own_url(settings: Settings) -> str:
    """Where a worker with these settings can be reached from its own machine."""
    host = _LOOPBACK_OF_WILDCARD.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def fetch_scorecard(url: str, token: str | None, agent: str | None = None) -> Card:
    """With only the agents of one name, if that is given.

    Raises Failure, with a sentence for the user. Follows no redirect: the token stays here.
    """
    address = _parse(url)
    where = address.geturl()
    try:
        status, body = _get(address, token, agent)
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


def _parse(url: str) -> SplitResult:
    """The URL is never quoted in a refusal, since it may hold a password."""
    try:
        address = urlsplit(url if "://" in url else f"http://{url}")
        host = (address.hostname or "").encode("idna").decode()
        usable = address.scheme in _CONNECTIONS and address.port != 0 and host.isprintable()
    except ValueError:
        usable = False
    if not usable or not host or " " in host:
        raise UsageFailure("--url takes an address like http://127.0.0.1:6066.")
    if "@" in address.netloc:
        raise UsageFailure("--url takes no user or password: set FLEETPULSE_TOKEN instead.")
    return address._replace(path=address.path.rstrip("/").removesuffix(_ROUTE), query="")


def _get(address: SplitResult, token: str | None, agent: str | None) -> tuple[int, bytes]:
    if token and not token.isprintable():
        raise UsageFailure("The token holds a line break or another control character.")
    headers = {"Authorization": f"Bearer {token}".encode()} if token else {}
    query = "?" + urlencode({"agent": agent}, errors="replace") if agent else ""
    connect = _CONNECTIONS[address.scheme]
    with closing(connect(address.netloc, timeout=_TIMEOUT_SECONDS)) as connection:
        connection.request("GET", quote(address.path, safe="/%") + _ROUTE + query, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()
