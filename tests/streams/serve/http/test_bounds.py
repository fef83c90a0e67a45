"""What is in flight is bounded, and small requests get through while the rest are refused."""

import asyncio
import gzip
import json
import socket
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from aiohttp.test_utils import TestClient, TestServer

from benchmarks.http_loads import LOADS, once, post
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.serve.http import (
    answers,
    chunks,
    connections,
    deliveries,
    reads,
    server,
    uploads,
)
from fleetpulse.streams.serve.http.common import LOCAL_STATE
from fleetpulse.streams.serve.http.server import drain, make_app
from fleetpulse.streams.serve.http.sink import SPANS
from fleetpulse.streams.serve.readmodel import local
from fleetpulse.streams.stages.local_state import LocalState
from fleetpulse.streams.tools.local.ports import LOOPBACK, free_port
from tests.support.actions import T0, act
from tests.support.api import holding
from tests.support.exporting import exporting
from tests.support.spans import as_json, run
from tests.support.stages import Driver
from tests.support.waiting import wait_for

BEAT = b'{"agent": "a", "kind": "heartbeat"}\n'
JSON = {"Content-Type": "application/json"}
AGENTS = 2000


@asynccontextmanager
async def serving(local_state=None):
    local_state = local_state or LocalState(Settings(broker=f"{LOOPBACK}:{free_port()}"))
    async with asyncio.timeout(60), TestClient(TestServer(make_app(local_state))) as http:
        yield http


def turned_away(http):
    return http.app[LOCAL_STATE].counters.overflow


async def until(done):
    await asyncio.to_thread(wait_for, done)


def request_unread(http, path):
    """Its small buffer leaves most of a large answer with the worker."""
    asker = socket.socket()
    asker.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    asker.connect((LOOPBACK, http.port))
    asker.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return asker


@pytest.fixture(scope="module")
def fleet():
    driver = Driver(Settings(), T0)
    driver.send(act("task", agent=f"a{n}", verdict="green") for n in range(AGENTS))
    driver.send([act("task", tenant="other", verdict="green")])
    return driver


def test_a_flooded_worker_stays_small_and_goes_on_scoring(cluster):
    worker = cluster.worker()

    def score(agent):
        beat = json.dumps({"agent": agent, "kind": "heartbeat"})
        assert worker.request("POST", "/v1/actions", beat)[0] == 202
        wait_for(lambda: worker.status(f"/v1/agent?agent={agent}") == 200)

    async def flood(name):
        load, answered = LOADS[name], Counter()
        flooding = asyncio.create_task(load.run(worker.settings.port, answered))
        await until(lambda: answered["503"] >= load.senders)
        await asyncio.to_thread(score, name)
        flooding.cancel()
        assert answered.keys() <= {"202", "408", "503"}

    for name in ("stalled-uploads", "gzip-actions"):
        asyncio.run(flood(name))
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) * 1024 < 500e6
    for cap in ("http_uploads", "http_decoding"):
        assert f'fleetpulse_overflow_total{{cap="{cap}"}}' in worker.get("/metrics")
        assert cap in worker.log()


def test_a_stalled_upload_times_out(monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.2)

    async def scenario():
        async with serving() as http:
            assert await once(http.port, post("/v1/actions", lambda: BEAT, missing=1)) == "408"
            assert turned_away(http) == {"http_stalled": 1}

    asyncio.run(scenario())


def test_an_upload_that_trickles_is_ended_too(monkeypatch):
    monkeypatch.setattr(connections, "TRANSFER_SECONDS", 0.3)

    async def trickle():
        while True:
            yield b" "
            await asyncio.sleep(0.02)

    async def scenario():
        async with serving() as http:
            assert (await http.post("/v1/actions", data=trickle())).status == 408

    asyncio.run(scenario())


def test_a_small_post_takes_the_room_of_an_unfinished_upload(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_HELD_BYTES", 2**20 + connections.BUFFER_BYTES)

    async def scenario():
        async with serving() as http:
            stall = post("/v1/actions", lambda: bytes(2**20), missing=1)
            stalled = asyncio.create_task(once(http.port, stall))
            while not stalled.done():
                assert (await http.post("/v1/actions", data=b"{}")).status == 400
            assert stalled.result() == "503"

    asyncio.run(scenario())


def test_a_body_may_not_swell_into_endless_records(monkeypatch):
    monkeypatch.setattr(chunks, "MAX_REQUEST_BYTES", 1000)

    async def scenario():
        async with serving() as http:
            response = await http.post("/v1/actions", data=BEAT * 100)
            assert response.status == 413
            assert "send it in parts" in await response.text()

    asyncio.run(scenario())


def test_the_stock_exporter_comes_back_after_a_refusal_in_mid_upload(settings, monkeypatch):
    room = uploads.MAX_HELD_BYTES
    monkeypatch.setattr(uploads, "MAX_HELD_BYTES", 0)

    async def scenario():
        async with serving(LocalState(settings)) as http:
            with exporting(f"http://{LOOPBACK}:{http.port}", timeout=60) as (tracer, export):
                tracer.start_span("step", attributes={"input.value": "x" * 2**23}).end()
                exported = asyncio.create_task(asyncio.to_thread(export))
                await until(lambda: turned_away(http)["http_uploads"])
                monkeypatch.setattr(uploads, "MAX_HELD_BYTES", room)
                assert await exported

    asyncio.run(scenario())


def test_spans_wait_for_kafka_once_each_and_within_a_limit(monkeypatch, caplog):
    monkeypatch.setattr(server, "SPANS", SPANS._replace(patience_seconds=0))
    monkeypatch.setattr(deliveries, "MAX_SHORT_BYTES", 40_000)

    async def scenario():
        async with serving() as http:

            async def is_kept(trace):
                body = gzip.compress(as_json(run(1, 0, 1, trace=trace)))
                headers = JSON | {"Content-Encoding": "gzip"}
                response = await http.post("/v1/traces", data=body, headers=headers)
                assert (response.status, "Retry-After" in response.headers) == (503, True)
                return "goes on trying" in await response.text()

            kept = [await is_kept(trace) for trace in range(1, 41)]
            assert (kept[0], kept[-1]) == (True, False)
            assert await is_kept(1)  # A retry needs no more room.
            assert turned_away(http) == {"http_sending": kept.count(False)}
            await drain(http.app, 0)
            assert f"Kafka may lack the spans of {kept.count(True)} requests" in caplog.text

    asyncio.run(scenario())


def test_abandoned_scorecards_are_not_built(fleet, monkeypatch):
    built, build = [], local.agent_card
    monkeypatch.setattr(local, "agent_card", lambda *args: built.append(1) or build(*args))

    async def scenario():
        async with serving(holding(fleet)) as http:
            askers = [request_unread(http, "/v1/scorecard") for _ in range(60)]
            await until(lambda: built)
            for asker in askers:
                asker.close()
            scorecard = await (await http.get("/v1/scorecard")).json()
            assert len(scorecard["tenants"]["acme"]["agents"]) == AGENTS

    asyncio.run(scenario())
    assert len(built) < 10 * AGENTS


def test_reads_past_the_queue_are_refused_but_not_cheaper_ones(fleet, monkeypatch):
    monkeypatch.setattr(reads, "MAX_WAITING", 1)

    async def scenario():
        async with serving(holding(fleet)) as http:
            paths = ["/v1/scorecard"] * 4 + ["/v1/agents", "/v1/agent?tenant=acme&agent=a7"]
            answered = await asyncio.gather(*map(http.get, paths))
            found = [(each.status, each.headers.get("Retry-After")) for each in answered]
            assert sorted(found[:4]) == [(200, None)] * 2 + [(503, "2")] * 2
            assert found[4:] == [(200, None)] * 2

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("module", "limit", "cut"),
    [(connections, "STALL_SECONDS", 3), (answers, "MAX_HELD_BYTES", 1)],
    ids=["in time", "for room"],
)
def test_answers_that_nobody_reads_are_dropped(fleet, monkeypatch, module, limit, cut):
    monkeypatch.setattr(connections, "STALL_SECONDS", 120)
    monkeypatch.setattr(module, limit, 0.2)

    async def scenario():
        async with serving(holding(fleet)) as http:
            # Connections inherit this from the listener.
            [listener] = http.server.runner.sites
            listener._server.sockets[0].setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
            paths = ("/v1/scorecard", "/v1/tenants/acme", "/v1/scorecard?tenant=acme")
            askers = [request_unread(http, path) for path in paths]
            await until(lambda: turned_away(http)["http_stalled"] == cut)
            for asker in askers:
                asker.close()

    asyncio.run(scenario())
