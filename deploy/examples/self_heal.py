"""Calls a webhook when an agent needs healing, and again when it no longer does.

    python self_heal.py http://127.0.0.1:8080/heal

The broker and its login come from FLEETPULSE_* variables or fleetpulse.toml.
"""

import argparse
import json
import logging
import random
import sqlite3
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from fleetpulse.streams.client import Transition, transitions

log = logging.getLogger("self_heal")

NEEDS_HEALING = {"agent.dormant", "w.declining", "w.low"}
MAX_AGE_MS = 10 * 60_000
BACKOFF_SECONDS = (0.5, 1, 2, 4, 8, 16)
REFUSED = {400, 409, 422}  # The fault is in this event, so trying again would only block the rest.


def is_old(event: Transition) -> bool:
    """Emitted long after it happened, as in an import, or read long after, as in a backlog."""
    return max(event.emitted or 0, time.time() * 1000) - event.time > MAX_AGE_MS


def post(url: str, body: str, key: str) -> int:
    """Not urllib, which would follow a redirect with a GET and call that a success."""
    parts = urlsplit(url)
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(connect(parts.netloc, timeout=10)) as connection:
        target = parts._replace(scheme="", netloc="").geturl()
        headers = {"Content-Type": "application/json", "Idempotency-Key": key}
        connection.request("POST", target, body, headers)
        return connection.getresponse().status


def call(url: str, action: str, incident: str, event: Transition) -> None:
    about = {name: getattr(event, name) for name in ("type", "tenant", "agent", "summary")}
    body = json.dumps({"action": action, "incident": incident, **about})
    for pause in (0, *BACKOFF_SECONDS):
        time.sleep(pause * random.uniform(0.5, 1))
        try:
            status = post(url, body, key=event.id)
        except (OSError, HTTPException) as error:
            log.warning("%s %s: %s", action, incident, error)
            continue
        done = 200 <= status < 300
        log.log(logging.INFO if done else logging.WARNING, "%s %s: %d", action, incident, status)
        if done or status in REFUSED:
            return
    # An event is committed only when the loop comes back for the next one.
    raise SystemExit("The webhook keeps failing. The next run starts with this event.")


def handle(event: Transition, url: str, state: sqlite3.Connection) -> None:
    if state.execute("SELECT 1 FROM incidents WHERE id = ?", [event.resolves]).fetchone():
        # However old the event is: an incident that was opened must be closed.
        call(url, "close", str(event.resolves), event)
        state.execute("DELETE FROM incidents WHERE id = ?", [event.resolves])
    if event.type in NEEDS_HEALING and event.agent and not is_old(event):
        # Noted first, so that a crash cannot leave open an incident that is not on record.
        state.execute("INSERT OR IGNORE INTO incidents VALUES (?)", [event.id])
        call(url, "open", event.id, event)


def open_state(path: str) -> sqlite3.Connection:
    state = sqlite3.connect(path, isolation_level=None)
    state.execute("CREATE TABLE IF NOT EXISTS incidents (id TEXT PRIMARY KEY)")
    return state


def main() -> None:
    parser = argparse.ArgumentParser(description="Call a webhook when an agent needs healing.")
    parser.add_argument("url", help="the webhook")
    parser.add_argument("--state", default="self_heal.db", help="where open incidents are kept")
    arguments = parser.parse_args()
    if urlsplit(arguments.url).scheme not in ("http", "https"):
        parser.error("the URL must start with http:// or https://")
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    with closing(open_state(arguments.state)) as state:
        for event in transitions("self-heal"):
            handle(event, arguments.url, state)


if __name__ == "__main__":
    main()
