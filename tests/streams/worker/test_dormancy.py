"""Silence is noticed promptly, and nothing else is taken for it."""

import json
import time
from contextlib import closing

import pytest
from kafka import KafkaProducer

from fleetpulse.schemas.actions import Heartbeat, Status
from fleetpulse.streams.kafka.connection import admin_client, client_options
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topics import partition_for
from tests.support.waiting import wait_for
from tests.support.workers import now_ms


def dormant(cluster):
    return {each.agent: each for each in cluster.transitions("agent.dormant")}


def heartbeat(agent, partition_offset=0):
    key = f"default/{agent}".encode()
    return {
        "key": key,
        "value": json.dumps({"kind": "heartbeat", "agent": agent}).encode(),
        "partition": (partition_for(key, 4) + partition_offset) % 4,
    }


def test_silence_on_an_idle_topic_is_noticed_and_ended(cluster, settings):
    worker = cluster.worker(silence_seconds=3)
    cluster.produce([heartbeat("quiet"), heartbeat("misplaced", 1), heartbeat("done")])
    send_actions(settings, [Status(time=now_ms(), agent="done", state="idle")])

    wait_for(lambda: len(dormant(cluster)) >= 2, what="both dormancies")
    events = dormant(cluster)
    assert set(events) == {"quiet", "misplaced"}
    assert all(each.value == 3 and each.emitted >= each.time for each in events.values())
    metrics = worker.get("/metrics")
    assert 'fleetpulse_agent_dormant{agent="quiet",tenant="default"} 1.0' in metrics
    assert 'fleetpulse_agent_dormant{agent="done",tenant="default"} 0.0' in metrics

    send_actions(settings, [Status(time=now_ms(), agent="quiet", state="idle")])
    (resumed,) = wait_for(lambda: cluster.transitions("agent.resumed"), what="the resumption")
    assert resumed.resolves == events["quiet"].id


@pytest.mark.parametrize("misplaced", [0, 1])
def test_a_backlog_after_a_crash_is_not_silence(cluster, settings, misplaced):
    # With no grace at all, only the clock stands between the backlog and a false page.
    worker = cluster.worker(silence_seconds=8, grace_seconds=0, checkpoint_seconds=0.2)
    cluster.produce([heartbeat("steady", misplaced), heartbeat("control")])
    cluster.settle()
    worker.kill()
    for _ in range(10):
        time.sleep(1)
        filler = {**heartbeat("steady", misplaced), "value": b'{"kind":"journal","agent":"x"}'}
        cluster.produce([filler] * 1000 + [heartbeat("steady", misplaced)])
    idle = json.dumps({"kind": "status", "state": "idle", "agent": "steady"}).encode()
    cluster.produce([{**heartbeat("steady", misplaced), "value": idle}])

    worker.start()
    wait_for(lambda: "control" in dormant(cluster), what="the agent that did fall silent")
    cluster.settle()
    assert set(dormant(cluster)) == {"control"}


def test_deadlines_wait_out_a_grace_after_a_start(cluster, settings):
    worker = cluster.worker(silence_seconds=4, grace_seconds=4)
    cluster.produce([heartbeat("quiet")])
    cluster.settle()
    worker.stop()
    time.sleep(4)
    restarted = now_ms()
    worker.start()
    event = wait_for(lambda: dormant(cluster).get("quiet"), what="the dormancy")
    assert event.emitted >= restarted + 4000


def test_an_import_is_given_longer(cluster, settings):
    cluster.worker(silence_seconds=1, import_grace_seconds=600)
    old = Heartbeat(time=now_ms() - 7_200_000, agent="imported")
    send_actions(settings, [old, Heartbeat(time=now_ms() + 1000, agent="live")])
    wait_for(lambda: "live" in dormant(cluster), what="the live agent's dormancy")
    assert set(dormant(cluster)) == {"live"}


def test_traces_that_are_held_up_stop_the_clock(cluster, settings):
    topic = f"{settings.prefix}.spans"
    with admin_client(settings) as admin:
        admin.create_topics({topic: {"num_partitions": 1, "replication_factor": 1}})
    cluster.worker(silence_seconds=1, otlp_topic=topic)
    options = client_options(settings)
    with closing(KafkaProducer(**options, transactional_id=topic)) as collector:
        collector.init_transactions()
        collector.begin_transaction()
        collector.send(topic, b'{"resourceSpans": []}').get(timeout=30)
        cluster.produce([heartbeat("quiet")])
        cluster.settle()
        time.sleep(3)
        assert dormant(cluster) == {}
        collector.commit_transaction()
    wait_for(lambda: dormant(cluster), what="the dormancy, once the traces have been read")
