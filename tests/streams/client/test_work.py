import asyncio

import pytest

from fleetpulse.schemas.times import HOUR_MS
from fleetpulse.streams.client import Client
from tests.support.actions import Driver


def story(actions):
    return [getattr(a, "state", None) or getattr(a, "outcome", a.kind) for a in actions]


def test_heartbeats_come_from_progress_inside_the_block_only(client, reported):
    with client.work("fix") as work:
        work.progress()
        work.set_outcome("blocked", "needs a review")
    work.progress()
    assert story(reported) == ["working", "heartbeat", "blocked", "idle"]
    assert (reported[2].task, reported[2].reason) == ("fix", "needs a review")


def test_frequent_progress_is_thinned_out(reported):
    with Client(agent="a", heartbeat_seconds=3600).work() as work:
        work.progress()
    assert story(reported) == ["working", "clean", "idle"]


def test_an_exception_is_reported_by_its_type_alone(client, reported):
    with pytest.raises(KeyError), client.work():
        raise KeyError("a secret")
    assert story(reported) == ["working", "errored", "idle"]
    assert reported[1].reason == "KeyError"
    assert "secret" not in repr(reported)


def test_overlapping_tasks_are_idle_when_the_last_ends(client, reported):
    async def piece(steps):
        async with client.work():
            for _ in range(steps):
                await asyncio.sleep(0)

    async def both():
        await asyncio.gather(piece(1), piece(3))

    asyncio.run(both())
    assert story(reported) == ["working", "working", "clean", "clean", "idle"]


def test_one_agents_work_does_not_keep_another_busy(client, reported):
    with client.work(), client.work(agent="tester"):
        pass
    assert story(each for each in reported if each.kind != "heartbeat") == [
        "working",
        "working",
        "clean",
        "idle",
        "clean",
        "idle",
    ]


def test_a_block_names_its_run_and_what_is_reported_in_it(reported):
    client = Client(agent="a", instance="pod-1", version="7", heartbeat_seconds=3600)
    with pytest.raises(KeyError), client.work(trace="t-1") as work:
        client.model_call("ok", input_tokens=5)
        client.tool_call("search", "error", error_type="503")
        client.feedback("positive")
        client.heartbeat(agent="other")
        raise KeyError
    client.heartbeat()
    with client.work(), client.work(run="nightly-9"):
        pass
    assert [each.run == work.run for each in reported[:8]] == [1, 1, 1, 0, 0, 1, 1, 0]
    assert {each.trace for each in reported if each.run == work.run} == {"t-1"}
    assert {(each.instance, each.version) for each in reported} == {("pod-1", "7")}
    assert reported[5].error_type == "KeyError"
    assert len({each.run for each in reported if each.kind == "dispatch"} - {"nightly-9"}) == 2


def test_overlapping_tasks_keep_their_own_runs(client, reported):
    async def piece(name):
        async with client.work(run=name):
            for _ in range(2):
                await asyncio.sleep(0)
                client.tool_call(name, "ok")

    async def both():
        await asyncio.gather(piece("one"), piece("two"))

    asyncio.run(both())
    calls = [(each.tool, each.run) for each in reported if each.kind == "tool_call"]
    assert calls == [("one", "one"), ("two", "two")] * 2


def test_a_childs_step_is_its_parents_too(client, reported):
    with client.work(run="outer"), client.work(agent="tester", run="inner"):
        before = len(reported)
        client.tool_call("search", "ok", agent="tester")
        steps = [(each.kind, each.run) for each in reported[before:]]
    assert steps == [("tool_call", "inner"), ("heartbeat", "outer")]


def test_a_block_that_says_idle_may_wait_and_is_watched_again_when_it_goes_on(client, reported):
    def state():
        return Driver(*reported).wait_until(reported[-1].time + HOUR_MS).card()["liveness"]["state"]

    with client.work() as work:
        client.status("idle")
        assert state() == "idle"
        work.progress()
        assert state() == "dormant"
    assert state() == "idle"


def test_a_signature_tells_calls_apart_within_a_run_and_nothing_across_runs(client):
    one, other = client.work(), client.work()
    assert one.signature({"q": "x"}, "found") == one.signature({"q": "x"}, "found")
    assert one.signature({"q": "x"}, "found") != one.signature({"q": "x"}, "none")
    assert one.signature("\ud83d") != other.signature("\ud83d")
