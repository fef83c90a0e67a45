import gc
import json
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import pytest
from kafka import KafkaConsumer, TopicPartition
from kafka.admin import UserScramCredentialUpsertion

from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.client import Client, transitions
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.kafka.connection import (
    BrokerAway,
    admin_client,
    check_broker,
    client_options,
)
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.ports import free_port
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support.processes import FLEETPULSE
from tests.support.programs import require
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms


@pytest.fixture(scope="module")
def secured(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Settings]:
    """The right settings for a broker that asks for TLS and a password."""
    folder = tmp_path_factory.mktemp("secured")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=kafka -keyout key.pem -out cert.pem"
    command = [require("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    properties = {
        "listener.security.protocol.map": "CLIENT:SASL_SSL,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": (folder / "key.pem").read_text(),
        "ssl.keystore.certificate.chain": (folder / "cert.pem").read_text(),
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.client.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "listener.name.client.plain.sasl.jaas.config": (
            'org.apache.kafka.common.security.plain.PlainLoginModule required user_ada="right";'
        ),
    }
    with LocalKafka(folder / "kafka", properties=properties) as broker:
        yield Settings(
            broker=broker.address,
            partitions=1,
            security_protocol="SASL_SSL",
            ssl_ca_file=str(folder / "cert.pem"),
            sasl_mechanism="PLAIN",
            sasl_username="ada",
            sasl_password="right",
        )


@pytest.fixture(scope="module")
def scram(secured: Settings) -> Settings:
    """The settings of a user that only SCRAM knows."""
    password = 'c0rrect, "horse"=battery'
    with admin_client(secured) as admin:
        user = UserScramCredentialUpsertion("grace", "SCRAM-SHA-512", password)
        assert admin.alter_user_scram_credentials([user]) == {"grace": None}
    login = {"sasl_mechanism": "SCRAM-SHA-512", "sasl_username": "grace", "sasl_password": password}
    settings = replace(secured, prefix="scram", **login)

    def known() -> bool:
        with suppress(Failure):
            check_broker(settings)
            return True
        return False

    wait_for(known, 30, "the broker to learn of the user")
    return settings


def end_offsets(cluster: Cluster) -> dict[TopicPartition, int]:
    with closing(KafkaConsumer(**client_options(cluster.settings))) as consumer:
        topics = [name for name in consumer.topics() if name.startswith(cluster.settings.prefix)]
        return consumer.end_offsets([TopicPartition(name, 0) for name in topics])


@pytest.mark.slow
@pytest.mark.thorough
def test_everything_works_over_tls_with_scram(
    scram: Settings, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name, value in worker_environment(scram).items():
        monkeypatch.setenv(name, value)
    blocked = {"time": now_ms(), "agent": "coder", "kind": "dispatch", "outcome": "blocked"}
    (tmp_path / "one.jsonl").write_text(json.dumps(blocked))

    with closing(Cluster(scram, tmp_path)) as cluster:
        worker = cluster.worker(wait=False)
        subprocess.run([*FLEETPULSE, "send", tmp_path / "one.jsonl"], check=True)
        with Client(agent="coder") as client:
            client.dispatch(outcome="blocked")
            assert client.flush(60)
        worker.wait_ready()

        # It takes both dispatches, the one from `send` and the one from the client.
        command = [*FLEETPULSE, "tail", "--from-start", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as tail:
            try:
                tailed = json.loads(tail.stdout.readline())
            finally:
                tail.kill()
        assert tailed["type"] == "calibration.repeat_blocker"
        with closing(transitions("healer")) as events:
            assert next(events).id == tailed["id"]
        assert worker.stop() == 0

        before = end_offsets(cluster)
        assert before[TopicPartition(cluster.topics.changelogs[0], 0)]
        refused = cluster.worker(wait=False, sasl_password="s3cret")
        assert refused.process.wait(60) == 1
        [line] = [line for line in refused.log().splitlines() if " INFO " not in line]
        assert "refused the password of 'grace'" in line
        assert "s3cret" not in line
        assert end_offsets(cluster) == before

        agents = worker.start().scorecard()["tenants"]["default"]["agents"]
        assert agents["coder"]["calibration"]["blocked"] == 2
        assert "horse" not in worker.log()


@pytest.mark.slow
def test_sends_over_tls_with_a_password(secured: Settings) -> None:
    assert send_actions(secured, [Heartbeat(time=1, agent="coder")]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"sasl_password": "s3cret"}, "refused the password of 'ada'"),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, "does not offer SASL with SCRAM-SHA-256"),
        ({"ssl_ca_file": None}, "certificate that is not trusted"),
    ],
)
def test_a_refusal_is_not_an_outage(secured: Settings, mistake: dict[str, Any], words: str) -> None:
    with pytest.raises(Failure, match=words) as caught:
        ensure_topics(replace(secured, **mistake))
    assert not isinstance(caught.value, BrokerAway)
    assert "s3cret" not in str(caught.value)


def test_one_live_address_is_enough(settings: Settings) -> None:
    both = f"127.0.0.1:{free_port()},{settings.broker}"
    assert ensure_topics(replace(settings, broker=both)) == 4


def test_waiting_for_a_broker_leaks_nothing_and_logs_nothing(
    caplog: pytest.LogCaptureFixture,
) -> None:
    settings = Settings(broker=f"127.0.0.1:{free_port()}")
    threads, files = threading.active_count(), psutil.Process().num_fds()
    for _ in range(20):
        with pytest.raises(BrokerAway, match=settings.broker):
            ensure_topics(settings)
    gc.collect()
    assert threading.active_count() <= threads
    assert psutil.Process().num_fds() <= files
    assert not caplog.records


def test_a_server_that_never_answers_is_given_up_on(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("fleetpulse.streams.kafka.connection.CONNECT_TIMEOUT_MS", 200)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for protocol in ("PLAINTEXT", "SSL"):
            broker = f"127.0.0.1:{mute.getsockname()[1]}"
            with pytest.raises(BrokerAway):
                check_broker(Settings(broker=broker, security_protocol=protocol))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"broker": " , "}, "host:port"),
        ({"broker": "127.0.0.1:kafka"}, "host:port"),
        ({"broker": "kafka://127.0.0.1:9092"}, "host:port"),
        ({"security_protocol": "SASL_PLAINTEXT"}, "sasl_username and sasl_password"),
        ({"security_protocol": "SSL", "ssl_ca_file": "missing.pem"}, "ssl_ca_file"),
        ({"security_protocol": "SSL", "ssl_cert_file": __file__}, "ssl_cert_file"),
    ],
)
def test_impossible_settings_are_named(mistake: dict[str, Any], words: str) -> None:
    with pytest.raises(UsageFailure, match=words):
        client_options(Settings(**mistake))
