"""What a worker cannot work with gets one clear line, and is left as it was."""

import pytest
from kafka import TopicPartition

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.streams.engine.entries import FORMAT_VERSION
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.sending import send_actions
from tests.support.workers import now_ms


@pytest.fixture
def worker(cluster, settings):
    """One that has stored some state."""
    worker = cluster.worker()
    send_actions(settings, [Dispatch(time=now_ms(), agent=n, outcome="clean") for n in "abcdefgh"])
    cluster.settle()
    return worker


def stored(cluster):
    return [(r.key, r.value) for r in cluster.records(*cluster.topics.changelogs)]


def last_words(worker):
    assert worker.process.wait(60) == 1
    assert "Traceback" not in worker.log()
    return worker.log().splitlines()[-1]


def test_state_from_a_newer_format(cluster, worker):
    worker.stop()
    version = FORMAT_VERSION + 1
    newer = {"key": b'["agent","x","y"]', "value": b"%canything" % version, "partition": 1}
    cluster.produce([newer], cluster.topics.tenant_changelog)
    before = stored(cluster)
    assert f"format {version}" in last_words(worker.start(wait=False))
    assert sorted(stored(cluster)) == sorted(before)

    cluster.produce([{**newer, "value": None}], cluster.topics.tenant_changelog)
    worker.start()
    assert len(worker.scorecard()["tenants"]["default"]["agents"]) == 8


def test_a_changed_partition_count(cluster, settings, worker):
    def grow(*topics):
        with admin_client(settings) as admin:
            admin.create_partitions(dict.fromkeys(topics, 6))

    grow(cluster.topics.actions)
    assert "has 6 partitions" in last_words(worker)
    before = stored(cluster)
    assert "has 6 partitions" in last_words(worker.start(wait=False))
    grow(*cluster.topics.copartitioned[1:])
    assert "stored in 4" in last_words(worker.start(wait=False))
    assert sorted(stored(cluster)) == sorted(before)


def test_an_input_that_was_made_anew(cluster, settings, worker):
    worker.stop()
    with admin_client(settings) as admin:
        admin.delete_topics([cluster.topics.actions])
    assert "made anew" in last_words(worker.start(wait=False))


def test_actions_that_expired_unread_are_reported_and_the_rest_scored(cluster, settings, worker):
    worker.stop()
    action = Dispatch(time=now_ms(), agent="late", outcome="clean")
    send_actions(settings, [action] * 5)
    last = [r for r in cluster.records(cluster.topics.actions) if r.key == b"default/late"][-1]
    with admin_client(settings) as admin:
        admin.delete_records({TopicPartition(last.topic, last.partition): last.offset})
    worker.start()
    cluster.settle()
    assert f"Offsets {last.offset - 4} to {last.offset - 1} of {last.topic}" in worker.log()
    assert worker.scorecard()["tenants"]["default"]["agents"]["late"]["calibration"]["total"] == 1
