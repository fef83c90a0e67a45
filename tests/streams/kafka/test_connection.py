import gc
import socket
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import psutil
import pytest

from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.kafka.connection import BrokerAway, check_broker, client_options
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.local.broker import LocalKafka
from fleetpulse.streams.local.ports import free_port
from tests.support.programs import require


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
        "sasl.enabled.mechanisms": "PLAIN",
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
