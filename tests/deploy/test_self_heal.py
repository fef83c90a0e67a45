"""The example consumer, against a webhook on loopback."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from sqlite3 import Connection
from threading import Thread
from typing import Any

import pytest

from deploy.examples import self_heal
from fleetpulse.schemas.times import DAY_MS, HOUR_MS
from fleetpulse.streams.client import Transition
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support.actions import act, tasks
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms

HANG_UP = 0


@dataclass
class Webhook:
    url: str = ""
    failures: list[int] = field(default_factory=list)
    """The answers to give before the first 204."""
    calls: list[dict[str, Any]] = field(default_factory=list)

    def seen(self, *names: str) -> list[tuple[Any, ...]]:
        return [tuple(call[name] for name in names) for call in self.calls]


@pytest.fixture
def webhook() -> Iterator[Webhook]:
    hook = Webhook()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            hook.calls.append(body | {"key": self.headers["Idempotency-Key"], "path": self.path})
            if (status := hook.failures.pop(0) if hook.failures else 204) != HANG_UP:
                self.send_response(status)
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        hook.url = f"http://127.0.0.1:{server.server_port}/heal?team=a"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield hook
        server.shutdown()


@pytest.fixture
def state(monkeypatch: pytest.MonkeyPatch) -> Iterator[Connection]:
    monkeypatch.setattr(self_heal, "BACKOFF_SECONDS", (0, 0))
    with closing(self_heal.open_state(":memory:")) as connection:
        yield connection


def event(type: str, id: str = "e1", age_ms: int = 0, **fields: Any) -> Transition:
    time = now_ms() - age_ms
    fields = {"agent": "a", "emitted": time, **fields}
    return Transition(id=id, time=time, type=type, tenant="t", summary="", **fields)


def test_an_incident_opens_despite_failures_and_closes_after_a_restart(
    cluster: Cluster, webhook: Webhook, tmp_path: Path
) -> None:
    def consumer() -> subprocess.Popen[bytes]:
        command = [sys.executable, self_heal.__file__, webhook.url]
        return children.spawn(command, env=worker_environment(cluster.settings), cwd=tmp_path)

    def send(verdict: str, count: int, time: int, agent: str) -> None:
        send_actions(cluster.settings, tasks(verdict, count, time, agent=agent))

    cluster.worker()
    # One agent, so one partition: the imported episode is read before the live one.
    send("blocked", 12, now_ms() - DAY_MS, "builder")
    send("green", 40, now_ms() - DAY_MS + HOUR_MS, "builder")
    send("blocked", 60, now_ms(), "builder")
    send_actions(cluster.settings, [act("status", now_ms(), agent="builder", state="idle")])
    cluster.settle()
    imported, live = cluster.transitions("w.low")

    webhook.failures = [503, HANG_UP]
    first = consumer()
    try:
        wait_for(lambda: (live.id,) in webhook.seen("key")[2:], what="the incident to open")
    finally:
        first.send_signal(signal.SIGINT)
        first.wait(30)
    assert len(set(webhook.seen("key")[:3])) == 1

    send("green", 60, now_ms(), "builder")
    second = consumer()
    try:
        wait_for(lambda: ("close", live.id) in webhook.seen("action", "incident"), what="its end")
    finally:
        children.kill(second)
    recovered = cluster.transitions("w.recovered")[-1]
    assert (recovered.id, live.id) in webhook.seen("key", "incident")
    assert (imported.id,) not in webhook.seen("incident")
    assert set(webhook.seen("path", "agent")) == {("/heal?team=a", "builder")}


@pytest.mark.parametrize(
    "skipped",
    [
        pytest.param(lambda: event("w.low", age_ms=HOUR_MS), id="backlog"),
        pytest.param(lambda: event("w.low", emitted=now_ms() + HOUR_MS), id="import, slow clock"),
        pytest.param(lambda: event("w.low", agent=None), id="tenant"),
        pytest.param(lambda: event("relevance.changed"), id="other type"),
        pytest.param(lambda: event("w.recovered", resolves="e0"), id="never opened"),
    ],
)
def test_what_is_skipped(skipped: Any, webhook: Webhook, state: Connection) -> None:
    self_heal.handle(skipped(), webhook.url, state)
    assert not webhook.calls


def test_an_old_event_still_closes_an_open_incident_once(
    webhook: Webhook, state: Connection
) -> None:
    resumed = event("agent.resumed", "e2", age_ms=HOUR_MS, resolves="e1")
    for each in (event("agent.dormant"), resumed, resumed):
        self_heal.handle(each, webhook.url, state)
    assert webhook.seen("action", "incident", "key") == [
        ("open", "e1", "e1"),
        ("close", "e1", "e2"),
    ]


def test_a_refused_event_is_not_tried_again(webhook: Webhook, state: Connection) -> None:
    webhook.failures = [422]
    self_heal.handle(event("w.low"), webhook.url, state)
    assert len(webhook.calls) == 1


def test_it_stops_rather_than_pass_over_an_event(webhook: Webhook, state: Connection) -> None:
    webhook.failures = [500, 302, 401]
    with pytest.raises(SystemExit, match="keeps failing"):
        self_heal.handle(event("w.low"), webhook.url, state)
    assert webhook.seen("key") == [("e1",)] * 3
