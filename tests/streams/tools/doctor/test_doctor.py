import json
import signal
import socket
import subprocess
from contextlib import closing, suppress

import pytest
from kafka import KafkaProducer, errors
from kafka.admin import ConfigResource, ConfigResourceType
from redis import Redis

from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.connection import admin_client, client_options
from fleetpulse.streams.kafka.reading import committed_consumer
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.doctor.check import Skew
from fleetpulse.streams.tools.doctor.clocks import check_clocks
from fleetpulse.streams.tools.doctor.group import check_lag
from fleetpulse.streams.tools.doctor.read_model import check_redis
from fleetpulse.streams.tools.doctor.records import Records
from fleetpulse.streams.tools.doctor.topics import check_topics
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.programs import require
from tests.support.waiting import wait_for
from tests.support.workers import now_ms


@pytest.fixture
def doctor(capsys):
    """Runs the command, and gives `status: found` by the check's name."""

    def examine(settings=None, *flags):
        broker = settings.broker if settings else f"127.0.0.1:{free_port()}"
        prefix = settings.prefix if settings else "none"
        where = ["--broker", broker, "--prefix", prefix, "--port", str(free_port())]
        status = run(["doctor", "--json", *where, *flags])
        checks = json.loads(capsys.readouterr().out)["checks"]
        assert status == any(check["status"] == "failed" for check in checks)
        lines = {}
        for check in checks:
            assert bool(check["advice"]) == (check["status"] in ("warning", "failed"))
            lines[check["name"]] = lines.get(check["name"], "") + "{status}: {found}".format(
                **check
            )
        return lines

    return examine


@pytest.fixture
def redis_port(tmp_path):
    port = free_port()
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--requirepass", "s3cret", "--save", ""]
    server = children.spawn(
        [require("redis-server"), *flags], cwd=tmp_path, stdout=subprocess.DEVNULL
    )

    def listening():
        with socket.socket() as attempt:
            return attempt.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening)
        yield port
    finally:
        children.kill(server)


def heartbeat(agent="builder", **fields):
    return json.dumps({"agent": agent, "kind": "heartbeat", **fields}).encode()


def test_with_nothing_there_the_rest_is_skipped_and_java_only_warns(doctor, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    lines = doctor()
    assert lines.pop("java").startswith("warning")
    assert lines.pop("settings").startswith("ok")
    assert lines.pop("broker").startswith("failed: No Kafka broker answers")
    assert {line.split(":")[0] for line in lines.values()} == {"skipped"}


@pytest.mark.parametrize(
    ("setting", "words"), [("w_lwo=1", "w_low"), ("security_protocol=SASL_SSL", "sasl_username")]
)
def test_a_bad_setting_is_a_finding(doctor, setting, words):
    lines = doctor(None, "--set", setting)
    assert lines["settings"].startswith("failed") and words in lines["settings"]
    assert lines["broker"].startswith("skipped")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("redis://:s3cret@127.0.0.1:{port}", "ok", "answers"),
        ("redis://:s3cret-not@127.0.0.1:{port}", "failed", "refused the login"),
        ("redis://127.0.0.1:{port}", "failed", "refused the login"),
        ("redis://:s3cret@127.0.0.1:{port}/99", "failed", "with an error"),
        ("redis://:s3cret@127.0.0.1:{closed}", "failed", "does not answer"),
        ("redis://:s3cret/x@127.0.0.1:{port}", "failed", "not a Redis URL"),
    ],
)
def test_redis(redis_port, url, status, words):
    check, _ = check_redis(url.format(port=redis_port, closed=free_port()))
    assert check.status == status and words in check.found
    assert "s3cret" not in repr(check)


@pytest.mark.slow
def test_a_redis_replica_fails(redis_port):
    url = f"redis://:s3cret@127.0.0.1:{redis_port}"
    with closing(Redis.from_url(url)) as client:
        client.replicaof("127.0.0.1", free_port())
    assert "is a replica" in check_redis(url)[0].found


def test_only_a_clock_that_was_asked_can_be_called_slow():
    check = check_clocks([Skew("Redis", -40)], [Skew("a producer", -900)])
    assert "Redis is 40 s behind" in check.found and "producer" not in check.found


def test_missing_topics_are_not_created(doctor, settings):
    lines = doctor(settings)
    assert lines["broker"].startswith("ok")
    assert lines["topics"].startswith("failed: There is no topic")
    assert lines["workers"].startswith("failed: No worker")
    with admin_client(settings) as admin:
        assert settings.prefix not in repr((admin.list_topics(), admin.list_groups()))


def test_damaged_topics(doctor, settings):
    topics = Topics(settings.prefix)
    ensure_topics(settings)
    with admin_client(settings) as admin:
        [thin] = check_topics(admin, topics, brokers=3)
        assert thin.status == "warning" and "under 3 replicas" in thin.found
        admin.create_partitions({topics.actions: 6})
        policy = {"cleanup.policy": "delete"}
        admin.alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, topics.changelogs[0], policy)]
        )
        wait_for(lambda: len(check_topics(admin, topics, brokers=1)) == 2)
    lines = doctor(settings)
    assert f"{topics.actions} has 6" in lines["topics"]
    assert f"{topics.changelogs[0]} has cleanup.policy=delete" in lines["topics"]
    assert lines["lag"].startswith("skipped")


def test_only_committed_records_are_lag(settings, monkeypatch):
    monkeypatch.setattr("fleetpulse.streams.tools.doctor.group._WATCH_SECONDS", 0)
    topics = Topics(settings.prefix)
    ensure_topics(settings)
    with (
        admin_client(settings) as admin,
        closing(committed_consumer(settings)) as consumer,
        closing(KafkaProducer(**client_options(settings), transactional_id=topics.prefix)) as out,
    ):

        def begin():
            out.begin_transaction()
            out.send(topics.actions, heartbeat(), partition=0).get(30)

        def lag():
            return check_lag(admin, Records(consumer, topics.all), topics)

        def has_coordinator():  # On a new cluster; the doctor asks only once a worker has joined.
            with suppress(errors.RetriableError):
                return admin.list_group_offsets(topics.group)

        wait_for(has_coordinator)
        out.init_transactions()
        begin()
        out.abort_transaction()
        begin()
        assert lag().status == "ok"
        out.commit_transaction()
        wait_for(lambda: lag().status == "warning")
        assert lag().found.startswith("1 record waiting")


def test_a_worker_from_health_to_frozen(doctor, cluster, redis_port):
    worker = cluster.worker(session_timeout_seconds=60)
    flags = ["--port", str(worker.settings.port), f"--redis=redis://:s3cret@127.0.0.1:{redis_port}"]
    cluster.produce([{"value": heartbeat()}])
    cluster.settle()
    lines = doctor(cluster.settings, *flags)
    del lines["java"]
    assert all(line.startswith("ok") for line in lines.values()), lines
    assert "Redis and the worker" in lines["clocks"]

    now = now_ms()
    cluster.produce(
        [
            {"value": b"not an action"},
            {"value": heartbeat("zoned", time=now + 3 * HOUR_MS), "timestamp_ms": now},
            {"value": heartbeat("fast"), "timestamp_ms": now + 4 * MINUTE_MS},
        ]
    )
    cluster.settle()
    worker.process.send_signal(signal.SIGSTOP)
    cluster.produce([{"value": heartbeat(), "timestamp_ms": now - HOUR_MS}])
    lines = doctor(cluster.settings, *flags)
    assert "1 undecodable" in lines["dead letters"] and "1 future_time" in lines["dead letters"]
    assert "default/zoned is at least 3 h ahead" in lines["clocks"]
    assert "default/fast is at least" in lines["clocks"]
    assert lines["lag"].startswith("failed") and "Nothing moves" in lines["lag"]
    assert lines["http"].startswith("warning")
