import socket
from pathlib import Path

import psutil
import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.records import consume, produce

TOPIC = Topics("fleetpulse").actions


def values(broker: LocalKafka) -> list[bytes]:
    return [record.value for record in consume(broker.address, TOPIC)]


def test_a_port_in_use(tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(Failure, match=f"port {port} for Kafka: address already in use"):
            LocalKafka(tmp_path, port).start()


def test_it_listens_on_loopback_only(kafka: LocalKafka) -> None:
    hosts = {
        connection.laddr.ip.removeprefix("::ffff:")
        for child in psutil.Process().children()
        if child.name() == "java"
        for connection in child.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert hosts == {"127.0.0.1"}


@pytest.mark.slow
def test_a_broker_that_cannot_start_names_its_log(tmp_path: Path) -> None:
    with pytest.raises(Failure, match=r"see .*kafka\.log"):
        LocalKafka(tmp_path, properties={"num.io.threads": "many"}).start()
    assert "num.io.threads" in (tmp_path / "node-0" / "kafka.log").read_text()


@pytest.mark.slow
@pytest.mark.thorough
def test_data_is_locked_while_in_use_and_outlives_a_restart_on_another_port(tmp_path: Path) -> None:
    folder = tmp_path / "données, with spaces"
    with LocalKafka(folder) as first:
        ensure_topics(Settings(broker=first.address, partitions=1))
        produce(first.address, TOPIC, [b"kept"])
        with pytest.raises(Failure, match="Another Kafka is already using"):
            LocalKafka(folder).start()
    with LocalKafka(folder) as second:
        assert second.address != first.address
        ensure_topics(Settings(broker=second.address))
        assert values(second) == [b"kept"]


@pytest.mark.slow
@pytest.mark.thorough
def test_three_nodes_replicate_and_outlive_the_loss_of_one(tmp_path: Path) -> None:
    with LocalKafka(tmp_path, nodes=3) as cluster:
        settings = Settings(broker=cluster.address, partitions=1)
        ensure_topics(settings)
        with admin_client(settings) as admin:
            [partition] = admin.describe_topics([TOPIC])[0]["partitions"]
        assert sorted(partition["replica_nodes"]) == [0, 1, 2]
        produce(cluster.address, TOPIC, [b"before"])

        cluster.kill(partition["leader_id"])
        with pytest.raises(Failure, match="Kafka has stopped"):
            cluster.check()
        produce(cluster.address, TOPIC, [b"during"])

        cluster.start_node(partition["leader_id"])
        cluster.check()
        assert values(cluster) == [b"before", b"during"]
