"""The routes of a worker whose machine's clock is far from the broker's."""

import asyncio
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.times import MINUTE_MS
from fleetpulse.streams.clock import Clock
from fleetpulse.streams.kafka import producer
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.serve.http import actions, common
from fleetpulse.streams.serve.http.server import make_app
from fleetpulse.streams.stages.feed import Posted
from fleetpulse.streams.stages.local_state import LocalState
from tests.support.records import consume
from tests.support.spans import START_MS, request, run
from tests.support.workers import now_ms


def post(settings, beats, spans):
    """Each route's status and answer."""

    async def both():
        async with TestClient(TestServer(make_app(LocalState(settings)))) as http:
            bodies = {"/v1/actions": beats, "/v1/traces": request(*spans)}
            answers = [await http.post(path, json=body) for path, body in bodies.items()]
            return [(each.status, await each.json()) for each in answers]

    return asyncio.run(both())


def test_nothing_is_refused_by_a_clock_that_is_not_yet_checked(settings, monkeypatch):
    monkeypatch.setattr(common, "CLOCK", Clock())
    ahead = now_ms() + 15 * MINUTE_MS
    beats = [{"agent": "a", "kind": "heartbeat", "time": time} for time in (None, ahead)]
    (status, answer), of_spans = post(settings, beats, [run(1, 0, (ahead - START_MS) / 1000)])
    assert status == 503 and "not yet checked: try again" in answer["error"]
    assert of_spans == (200, {})
    topics = Topics(settings.prefix)
    assert consume(settings.broker, topics.actions) == []
    assert len(consume(settings.broker, topics.span_feed)) == 1


def test_what_such_a_worker_turns_away_is_a_break_in_its_service(settings, monkeypatch):
    """Or the heartbeats that were dropped after the 503 would be taken for silence."""
    monkeypatch.setattr(common, "CLOCK", Clock())
    beat = {"agent": "a", "kind": "heartbeat"}

    async def main():
        async with TestClient(TestServer(make_app(LocalState(settings)))) as http:
            await asyncio.sleep(0.2)
            turned_away = now_ms()
            ahead = beat | {"time": turned_away + 15 * MINUTE_MS}
            answers = [await http.post("/v1/actions", json=each) for each in (ahead, beat)]
            assert [each.status for each in answers] == [503, 202]
            return turned_away

    turned_away = asyncio.run(main())
    (record,) = consume(settings.broker, Topics(settings.prefix).actions)
    assert Posted.of(record).since >= turned_away - 2  # Each clock is rounded.


@pytest.mark.parametrize("lead_minutes", [-15, 35])
def test_either_clock_is_believed_and_records_bear_the_brokers(settings, monkeypatch, lead_minutes):
    brokers = now_ms() - MINUTE_MS
    machines = brokers + lead_minutes * MINUTE_MS
    for module in (actions, common, producer):
        monkeypatch.setattr(module, "now_ms", lambda: brokers)
    monkeypatch.setattr(common, "time", SimpleNamespace(time=lambda: machines / 1000))
    monkeypatch.setattr(common, "CLOCK", SimpleNamespace(is_set=True))
    times = [brokers, machines, max(brokers, machines) + 11 * MINUTE_MS]
    beats = [{"agent": "a", "kind": "heartbeat", "time": time} for time in (None, *times)]
    spans = [run(n, 0, (time - START_MS) / 1000) for n, time in enumerate(times, 1)]

    (_, of_actions), (_, of_spans) = post(settings, beats, spans)
    assert [(each["index"], each["code"]) for each in of_actions["refusals"]] == [
        (3, "future_time")
    ]
    assert of_spans["partialSuccess"]["rejectedSpans"] == "1"
    topics = Topics(settings.prefix)
    records = consume(settings.broker, topics.actions)
    sent = [ActionDecoder().decode(record.value, times[-1]).time for record in records]
    assert sent == [brokers, brokers, machines]
    records += consume(settings.broker, topics.span_feed)
    assert [record.timestamp for record in records] == [brokers] * 4
