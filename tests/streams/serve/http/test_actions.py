import asyncio
import gzip
import json
import tracemalloc
import zlib
from collections import Counter
from io import BytesIO

import pytest
from aiohttp.test_utils import TestClient, TestServer

from fleetpulse.schemas.actions import Journal
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.producer import ActionProducer
from fleetpulse.streams.serve.http import posted_actions
from fleetpulse.streams.serve.http.bodies import MAX_BODY_BYTES
from fleetpulse.streams.serve.http.chunks import chunked
from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.serve.http.sink import ACTIONS, Sink
from fleetpulse.streams.serve.http.uptime import Uptime
from fleetpulse.streams.stages.local_state import LocalState

ACTION = {"kind": "task", "agent": "a", "verdict": "green"}
LINE = json.dumps(ACTION).encode()


@pytest.fixture
def delivered(monkeypatch):
    """Each batch given to the producer. Nothing is sent."""
    batches = []

    def send_records(_, topic, records):
        batches.append([ActionDecoder().decode(value, now_ms()) for _, value, _ in records])

    monkeypatch.setattr(ActionProducer, "send_records", send_records)
    return batches


def post(body, encoding="", chunked=None):
    async def request():
        async with TestClient(TestServer(make_app(LocalState(Settings())))) as http:
            headers = {"Content-Encoding": encoding} if encoding else {}
            response = await http.post(
                "/v1/actions", data=BytesIO(body), headers=headers, chunked=chunked
            )
            return response.status, await response.json()

    return asyncio.run(request())


ACCEPTED = {
    "one": (LINE, "", 1),
    "indented": (json.dumps(ACTION, indent=2).encode(), "", 1),
    "array": (json.dumps([ACTION] * 2500).encode(), "", 2500),
    "windows": (b"\xef\xbb\xbf" + LINE + b"\r\n\r\n" + LINE, "", 2),
    "carriage returns": (LINE + b"\r" + LINE + b"\r", "", 2),
    "utf-16": (LINE.decode().encode("utf-16"), "", 1),
    "gzip members": (gzip.compress(LINE + b"\n") * 2, "GZIP", 2),
    "deflate": (zlib.compress(LINE), "deflate", 1),
    "bare deflate": (zlib.compress(LINE, wbits=-15), "deflate", 1),
}
REFUSED = {
    "empty": (b"", "", 400, "no usable action"),
    "prose": (b"hello", "", 400, "not valid JSON"),
    "deep line": (b"[" * 65_000, "", 400, "nested too deeply"),
    "deep array": (b'[{"a":' + b"[" * 2**20, "", 400, "nested too deeply"),
    "long line": (b'{"a":"' + b"x" * 2**20 + b'"}', "", 400, "64 KiB"),
    "endless faults": (b"1\n" * (posted_actions.MAX_REFUSALS + 1), "", 400, "records are wrong"),
    "undeclared gzip": (gzip.compress(LINE), "", 400, "Content-Encoding"),
    "not gzip": (LINE, "gzip", 400, "not gzip"),
    "cut gzip": (gzip.compress(LINE)[:-9], "gzip", 400, "cut short"),
    "cut deflate": (zlib.compress(LINE)[:-9], "deflate", 400, "cut short"),
    "brotli": (LINE, "br", 415, "gzip, deflate, zstd or snappy"),
}


@pytest.mark.parametrize(("body", "encoding", "count"), ACCEPTED.values(), ids=ACCEPTED)
def test_accepted(delivered, body, encoding, count):
    assert post(body, encoding) == (202, {"accepted": count, "refused": 0, "refusals": []})
    assert sum(map(len, delivered)) == count


@pytest.mark.parametrize(("body", "encoding", "status", "words"), REFUSED.values(), ids=REFUSED)
def test_refused(delivered, body, encoding, status, words):
    answer = post(body, encoding)
    assert answer[0] == status
    assert words in json.dumps(answer[1])
    assert not delivered


@pytest.mark.parametrize("chunked", [None, True])
def test_the_limit_is_exact(delivered, chunked):
    body = (LINE + b"\n").ljust(MAX_BODY_BYTES)
    assert post(body, chunked=chunked)[0] == 202
    assert post(body + b" ", chunked=chunked)[0] == 413


@pytest.mark.parametrize(("encoding", "wbits"), [("gzip", 31), ("deflate", 15)])
def test_what_unpacks_past_the_limit_is_never_held(delivered, encoding, wbits):
    packer = zlib.compressobj(1, wbits=wbits)
    body = b"".join(packer.compress(bytes(2**20)) for _ in range(128)) + packer.flush()
    tracemalloc.start()
    try:
        assert post(body, encoding)[0] == 413
        assert tracemalloc.get_traced_memory()[1] < 4 * MAX_BODY_BYTES
    finally:
        tracemalloc.stop()


def test_a_line_that_is_not_utf_8_is_read_with_a_warning(delivered):
    status, answer = post(LINE + b"\n" + LINE.replace(b'"a"', '"zoë"'.encode("cp1252")))
    assert (status, [action.agent for action in delivered[0]]) == (202, ["a", "zoë"])
    assert answer["warnings"] == ["line 2: this is not UTF-8, so it was read as Windows-1252"]


def test_only_the_first_refusals_are_listed(delivered):
    status, answer = post(LINE + b"\n{}" * 1500)
    assert (status, answer["refused"], len(answer["refusals"])) == (202, 1500, 1000)


def test_waiting_requests_share_a_batch_and_a_long_one_holds_up_none(delivered):
    def chunks(agent, count):
        return chunked([(b"key", encode_action(Journal(time=0, agent=agent)))] * count)

    async def at_once():
        send = Sink(Settings(), "topic", ACTIONS, Uptime()).send
        await asyncio.gather(send(chunks("bulk", 2500)), send(chunks("a", 1)), send(chunks("b", 1)))

    asyncio.run(at_once())
    agents = [Counter(action.agent for action in batch) for batch in delivered]
    assert agents == [{"a": 1, "b": 1, "bulk": 1000}, {"bulk": 1000}, {"bulk": 500}]


def test_a_worker_scores_what_it_accepts_and_counts_the_rest(cluster):
    worker = cluster.worker()
    body = b"\n".join([LINE, b"", LINE.replace(b"green", b"blue"), LINE])
    status, answer = worker.request("POST", "/v1/actions", body)
    assert len(cluster.records(cluster.topics.actions)) == json.loads(answer)["accepted"] == 2
    [refusal] = json.loads(answer)["refusals"]
    assert (status, refusal["index"], refusal["line"]) == (202, 1, 3)
    assert "'blue'" in refusal["reason"]
    cluster.settle()
    metrics = worker.get("/metrics")
    assert 'fleetpulse_actions_total{kind="task"} 2' in metrics
    assert 'fleetpulse_actions_refused_total{reason="invalid_value"} 1' in metrics
