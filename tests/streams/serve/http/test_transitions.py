"""The route's parameters, over an index that is filled by hand."""

import asyncio

import pytest
from aiohttp.test_utils import TestClient, TestServer
from yarl import URL

from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import parse_time
from fleetpulse.streams.serve.history.index import Index
from fleetpulse.streams.serve.history.layout import Progress, Row
from fleetpulse.streams.serve.http.common import READ_MODEL
from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.stages.local_state import LocalState

RAISED = [
    ("a", "2026-11-03T01:00Z", "w.low", "café"),
    ("b", "2026-11-03T02:00Z", "w.recovered", "café"),
    ("c", "2026-11-03T03:00Z", "tool.failing", None),
    ("i", "2020-01-01T00:00Z", "w.low", "imported"),
]


def ask(query):
    rows = []
    for n, (id, time, type, agent) in enumerate(RAISED):
        at = {"time": parse_time(time), "emitted": parse_time("2026-11-04") + n}
        each = Transition(id=id, type=type, tenant="acme", agent=agent, summary="", **at)
        rows.append(Row.of(each, 0, n, 0, encode_transition(each)))
    app = make_app(LocalState(Settings()))
    app[READ_MODEL].history._index = index = Index(None)
    index.add(rows, Progress())

    async def get():
        async with TestClient(TestServer(app)) as http:
            response = await http.get(URL(f"/v1/transitions?{query}", encoded=True))
            return response.status, await response.json()

    return asyncio.run(get())


def ids(body):
    return "".join(each["id"] for each in body["transitions"])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", "icba"),
        ("since=&until=&order=&cursor=&type=&agent=", "icba"),
        ("order=time", "cbai"),
        ("since=0", "cbai"),
        ("since=0&order=emitted", "icba"),
        ("since=2026-11-03T02:00Z&until=2026-11-03T03:00Z", "b"),
        ("since=2026-11-03T04:00:00+02:00", "cb"),
        ("since=2026-11-03T04:00:00%2B02:00", "cb"),
        ("since=2026-11-03+04:00+%2B02", "cb"),
        ("since=2026-11-03+04:00++0200", "cb"),
        ("since=2026-11-03+02:00", "cb"),
        ("until=2026-11-03", "i"),
        ("until=1793671200", "ai"),
        ("type=w.low,+tool.failing", "ica"),
        ("type=w.recovered&type=tool.failing", "cb"),
        ("tenant=+acme+&agent=cafe%CC%81", "ba"),
        ("agent=nobody", ""),
    ],
)
def test_filters(query, expected):
    status, body = ask(query)
    assert (status, ids(body), body["next"]) == (200, expected, None)
    assert body["oldest"] == "2020-01-01T00:00:00.000Z"


@pytest.mark.parametrize(("order", "pages"), [("time", ("cb", "ai")), ("emitted", ("ic", "ba"))])
def test_a_cursor_works_on_another_worker(order, pages):
    _, first = ask(f"limit=2&order={order}")
    _, second = ask(f"limit=2&order={order}&cursor={first['next']}")
    assert (ids(first), ids(second), second["next"]) == (*pages, None)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("since=yesterday", "since: 'yesterday' is not a time"),
        ("until=-1", "until: '-1' is not a time"),
        ("since=2026-11-04&until=2026-11-03", "is after until"),
        ("order=oldest", "order must be time or emitted"),
        ("type=w.low,w.lo", "not 'w.lo'"),
        ("cursor=abc", "cursor must be"),
        ("cursor=emitted-1-2", "cursor must be"),
        ("cursor=emitted-1-2-ffffffffffffffff", "cursor must be"),
        ("cursor=time-1-2", "order=time, not order=emitted"),
    ],
)
def test_a_bad_value_is_named(query, words):
    status, body = ask(query)
    assert status == 400 and words in body["error"]
