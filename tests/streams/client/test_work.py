import asyncio

import pytest

from fleetpulse.streams.client import Client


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
    assert story(reported) == ["working", "working", "clean", "idle", "clean", "idle"]
