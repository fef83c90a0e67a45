"""The client, the HTTP sink and the consumer, on one broker that comes and goes."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from aiohttp.test_utils import TestClient, TestServer

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.client import Client, Transition, transitions
from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.stages.local_state import LocalState
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.records import consume, produce
from tests.support.waiting import wait_for


@pytest.mark.slow
@pytest.mark.thorough
def test_nothing_is_lost_to_a_broker_that_is_late_and_then_restarts(tmp_path, caplog):
    kafka, heard, done = LocalKafka(tmp_path), set(), threading.Event()
    client = Client(kafka.address, agent="a", buffer_size=1000, partitions=1)

    def listen():
        for transition in transitions("pager", kafka.address, stop=done.is_set):
            heard.add(transition.id)

    def announce(name):
        event = Transition(id=name, time=1, type="agent.dormant", tenant="t", summary="s")
        produce(kafka.address, "fleetpulse.dormancy", [encode_transition(event)])
        wait_for(lambda: name in heard, 90)

    async def outages(http):
        async def post():
            response = await http.post("/v1/actions", json={"kind": "journal", "agent": "web"})
            return response.status, response.headers.get("Retry-After")

        for numbers, start in ((range(1200), kafka.start), (range(1200, 1900), kafka.start_node)):
            caplog.clear()
            for number in numbers:
                client.heartbeat(id=str(number))
            assert await post() == (503, "5")
            wait_for(lambda: "Actions wait in the buffer" in caplog.text)
            assert not client.flush(0)
            assert ("buffer is full" in caplog.text) == (len(numbers) > 1000)
            start()
            assert client.flush(60)
            assert await post() == (202, None)
            announce(str(numbers))
            records = consume(kafka.address, "fleetpulse.actions")
            actions = [ActionDecoder().decode(r.value, r.timestamp) for r in records]
            assert [int(a.id) for a in actions if a.id] == list(range(200, numbers.stop))
            assert (client.dropped, client.pending) == (200, 0)
            if start == kafka.start:
                kafka.kill()

    async def with_server():
        app = make_app(LocalState(Settings(broker=kafka.address)))
        async with TestClient(TestServer(app)) as http:
            await outages(http)

    try:
        with closing(client), ThreadPoolExecutor(1) as pool:
            listener = pool.submit(listen)
            try:
                asyncio.run(with_server())
            finally:
                done.set()
                listener.result()
    finally:
        kafka.kill()
        kafka.stop()
