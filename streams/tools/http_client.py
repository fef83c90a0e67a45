"""GET requests to a worker."""

from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from fleetpulse.schemas.settings import Settings

_LOOPBACK_OF_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


class Response(NamedTuple):
    status: int
    body: bytes
    date: str


def own_url(settings: Settings) -> str:
    """Where a worker with these settings can be reached from its own machine."""
    host = _LOOPBACK_OF_WILDCARD.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


def get(
    url: str, route: str, timeout: float, token: str | None = None, max_bytes: int | None = None
) -> Response:
    """Unlike urllib, this uses no proxy and follows no redirect, so the token goes nowhere else."""
    address = urlsplit(url)
    headers = {"Authorization": f"Bearer {token}".encode()} if token else {}
    connect = HTTPSConnection if address.scheme == "https" else HTTPConnection
    with closing(connect(address.netloc, timeout=timeout)) as connection:
        connection.request("GET", quote(address.path, safe="/%") + route, headers=headers)
        response = connection.getresponse()
        return Response(response.status, response.read(max_bytes), response.getheader("Date", ""))
