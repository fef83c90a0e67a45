"""Whether the worker at the host and port settings is ready."""

import time
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple
from urllib.parse import urlsplit

from fleetpulse.streams.tools.doctor.check import PATIENCE_SECONDS, Check, Skew


class _Answer(NamedTuple):
    status: int
    body: bytes
    skew: list[Skew]


def check_http(url: str, token: str | None) -> tuple[Check, list[Skew]]:
    try:
        answer = _get(url, "/readyz")
    except TimeoutError:
        found = f"{url} did not answer in {PATIENCE_SECONDS} s."
        advice = "Check --host and --port. If a worker is there, it is frozen or overloaded."
        return Check("http", "warning", found, advice), []
    except (OSError, ValueError):
        found = f"Nothing listens at {url}. Name a worker with --host and --port."
        return Check("http", "skipped", found), []
    except HTTPException:
        return _stranger(url), []

    if answer.status not in (200, 503) or b'"status"' not in answer.body:
        return _stranger(url), []
    if answer.status == HTTPStatus.SERVICE_UNAVAILABLE:
        found = f"The worker at {url} is loading state, or cannot reach the broker."
        return Check("http", "warning", found, "If this lasts, read its log."), answer.skew
    if _turns_away(url, token):
        found = f"The worker at {url} {'refused the' if token else 'wants a'} token."
        return Check("http", "warning", found, "Set FLEETPULSE_TOKEN to its own."), answer.skew
    return Check("http", "ok", f"The worker at {url} is ready."), answer.skew


def _stranger(url: str) -> Check:
    found = f"What answers at {url} is not a fleetpulse worker."
    return Check("http", "warning", found, "Give the worker another --port.")


def _turns_away(url: str, token: str | None) -> bool:
    with suppress(OSError, HTTPException):
        usable = token if token and token.isprintable() else None
        return _get(url, "/v1/transitions", usable).status == HTTPStatus.UNAUTHORIZED
    return False


def _get(url: str, route: str, token: str | None = None) -> _Answer:
    headers = {"Authorization": f"Bearer {token}".encode()} if token else {}
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("GET", route, headers=headers)
        response = connection.getresponse()
        skew = []
        with suppress(ValueError):
            # The header is cut to the second, so on average it is half of one slow.
            date = parsedate_to_datetime(response.getheader("Date", "")).timestamp() + 0.5
            skew.append(Skew("the worker", date - time.time()))
        return _Answer(response.status, response.read(1024), skew)
