"""A worker's HTTP routes over the stages of a `Driver`, with no broker."""

import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

from aiohttp.test_utils import TestClient, TestServer
from yarl import URL

from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.stages.local_state import LocalState


def holding(driver, partitions=1):
    local_state = LocalState(driver.context.settings)
    parts = [
        SimpleNamespace(number=0, processor=p, clock=driver.now, replaying=False)
        for p in (driver.agents, driver.tenants)
    ]
    local_state.engine = SimpleNamespace(
        partitions=dict(enumerate(parts)),
        partition_count=partitions,
        whole={0},
        foreground=nullcontext(),
        standbys={},
        ready=True,
        connected=True,
    )
    return local_state


def get(local_state, path, method="GET"):
    async def request():
        async with TestClient(TestServer(make_app(local_state))) as http:
            url = URL(f"http://127.0.0.1:{http.port}{path}", encoded=True)
            response = await http.session.request(method, url)
            return response.status, await response.json()

    return asyncio.run(request())


def names(page):
    return [card["agent"] for card in page["agents"]]
