"""A worker outlives its broker, and an outage never looks like a silent agent."""

import signal
import time
from contextlib import closing

import psutil
import pytest
from kafka import KafkaProducer

from fleetpulse.schemas.actions import Dispatch, Heartbeat, Status
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import client_options
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms


def dispatches(count, outcome="clean"):
    return [Dispatch(time=now_ms(), agent=f"a{n % 8}", outcome=outcome) for n in range(count)]


def total(worker):
    return worker.scorecard()["tenants"]["default"]["dispatches"]["total"]


@pytest.mark.slow
@pytest.mark.thorough
def test_a_broker_that_comes_late_goes_away_and_hangs(tmp_path):
    kafka = LocalKafka(tmp_path / "kafka")
    settings = Settings(broker=kafka.address, partitions=2, silence_seconds=10)
    with closing(Cluster(settings, tmp_path)) as cluster:
        worker = cluster.worker(wait=False)
        wait_for(lambda: "Waiting for it" in worker.log(), what="the worker to wait")
        assert (worker.status("/healthz"), worker.status("/readyz")) == (200, 503)
        with kafka:
            worker.wait_ready()
            send_actions(settings, [*dispatches(40), Heartbeat(time=now_ms(), agent="busy")])
            cluster.settle()

            kafka.kill()
            wait_for(lambda: worker.status("/readyz") == 503, what="the worker to notice")
            time.sleep(6)
            assert 'agent_dormant{agent="busy",tenant="default"} 0' in worker.get("/metrics")
            kafka.start_node()
            # What the agent said meanwhile arrives late, as from a client's buffer.
            beats = [Heartbeat(time=now_ms() - s * 1000, agent="busy") for s in range(60, 0, -5)]
            idle = Status(time=now_ms(), agent="busy", state="idle")
            send_actions(settings, [*beats, idle, *dispatches(40)])
            cluster.settle()
            worker.wait_ready()
            assert total(worker) == 80
            assert cluster.transitions("agent.dormant") == []
            assert len(worker.log().splitlines()) < 15
            assert "Traceback" not in worker.log()

            (java,) = [
                p
                for p in psutil.Process().children()
                if str(tmp_path) in p.cwd() and p.name() == "java"
            ]
            send_actions(settings, dispatches(40))
            java.send_signal(signal.SIGSTOP)
            assert worker.stop() == 0
            kafka.kill()


def test_a_worker_that_is_fenced_reloads_and_goes_on(cluster, settings):
    worker = cluster.worker()
    send_actions(settings, dispatches(40))
    cluster.settle()
    for number in range(settings.partitions):
        name = f"{cluster.topics.agent_changelog}-{number}"
        with closing(KafkaProducer(**client_options(settings), transactional_id=name)) as usurper:
            usurper.init_transactions()
    send_actions(settings, dispatches(16, "blocked"))
    cluster.settle()
    worker.wait_ready()
    assert total(worker) == 56
    assert len(cluster.transitions("calibration.repeat_blocker")) == 8
    assert "A transaction failed" in worker.log()
