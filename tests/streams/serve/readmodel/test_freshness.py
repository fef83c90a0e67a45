import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.serve.readmodel import freshness
from fleetpulse.streams.serve.readmodel.store import LeaseState
from tests.support.api import get, holding
from tests.support.stages import Driver
from tests.support.workers import now_ms


def worker(seconds_behind, partitions=1, settings=None, **engine):
    driver = Driver(settings or Settings(), now_ms() - seconds_behind * 1000)
    local_state = holding(driver, partitions)
    for stage in (driver.agents, driver.tenants):
        stage.loaded_at -= 3600
    vars(local_state.engine).update(engine)
    return local_state


@pytest.mark.parametrize(
    ("behind", "engine", "cause"),
    [
        (1, {}, None),
        (60, {}, "lag"),
        (6, {"ready": False}, None),  # a rebalance
        (60, {"ready": False}, "loading"),
        (6, {"ready": False, "connected": False}, "kafka"),
    ],
)
def test_old_figures_are_said_to_be_old_and_why(behind, engine, cause):
    answer = get(worker(behind, **engine), "/v1/scorecard")[1]
    stale, lines = answer["stale"], Snapshot.of(answer).preamble()
    assert (stale and stale["cause"], answer["partial"]) == (cause, False)
    assert any("Not live" in line.text for line in lines) == bool(cause)
    assert not stale or behind <= stale["age_seconds"] < behind + 30


def test_a_partition_that_was_just_loaded_is_not_judged_by_its_checkpoints_clock():
    local_state = holding(Driver(Settings(), now_ms() - 600_000))
    assert freshness.of_local(local_state, False).stale is None


def test_a_replay_is_not_live_however_new_its_clock_is():
    local_state, now = worker(1), now_ms()
    local_state.partitions[0].replaying = True
    stale = get(local_state, "/v1/scorecard")[1]["stale"]
    assert (stale["cause"], stale["age_seconds"]) == ("loading", None)
    # The last owner's cards in Redis have an age, and are live while that is small.
    recent, old = (LeaseState("agent", now - s * 1000, now, 3600, s) for s in (10, 20))
    assert freshness.of_redis(local_state, [recent]).stale is None
    assert freshness.of_redis(local_state, [old]).stale["reason"] == stale["reason"]


@pytest.mark.parametrize(
    ("redis", "works", "words"),
    [
        (None, False, "no Redis is set"),
        ("redis://127.0.0.1", False, "cannot use Redis"),
        ("redis://127.0.0.1", True, "the worker that holds the rest"),
    ],
)
def test_redis_is_blamed_only_when_it_is_at_fault(redis, works, words):
    local_state = worker(0, partitions=2, settings=Settings(redis=redis))
    assert words in freshness.of_local(local_state, works).partial_reason


@pytest.mark.parametrize(
    ("scored", "copied", "silent", "words"),
    [
        (1, 2, 1, None),
        (20, 20, 1, "Scoring is behind"),
        (20, 20, 19, "Another worker has stopped"),
        (1, 90, 1, "too busy"),
    ],
)
def test_another_workers_trouble_shows_through_redis(scored, copied, silent, words):
    now = now_ms()
    own = LeaseState("agent", now, now, 3600, 0)
    other = LeaseState("agent", now - scored * 1000, now - copied * 1000, 3600, silent)
    stale = freshness.of_redis(worker(0, partitions=2), [own, other]).stale
    assert words in stale["reason"] if words else stale is None
