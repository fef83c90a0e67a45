"""The configuration of a local Kafka node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fleetpulse.streams.tools.local.ports import LOOPBACK, free_port


@dataclass(frozen=True)
class Ports:
    """Clients have a listener to themselves, so TLS or SASL can be turned on for them alone."""

    client: int = field(default_factory=free_port)
    internal: int = field(default_factory=free_port)
    controller: int = field(default_factory=free_port)


_SMALL_AND_FAST = {
    "num.network.threads": 2,
    "num.io.threads": 4,
    "background.threads": 2,
    "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    "log.cleaner.backoff.ms": 2000,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # A node that was killed cannot rejoin until its session has run out.
    "broker.heartbeat.interval.ms": 1000,
    "broker.session.timeout.ms": 6000,
}


def node_properties(node: int, cluster: Sequence[Ports]) -> dict[str, object]:
    """Settings for one node that is both a broker and a controller."""
    ports = cluster[node]
    advertised = f"CLIENT://{LOOPBACK}:{ports.client},INTERNAL://{LOOPBACK}:{ports.internal}"
    voters = (f"{number}@{LOOPBACK}:{peer.controller}" for number, peer in enumerate(cluster))
    replicas = min(len(cluster), 3)
    return {
        "node.id": node,
        "process.roles": "broker,controller",
        "log.dirs": "data",
        "listeners": f"{advertised},CONTROLLER://{LOOPBACK}:{ports.controller}",
        "advertised.listeners": advertised,
        "listener.security.protocol.map": (
            "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT"
        ),
        "inter.broker.listener.name": "INTERNAL",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": ",".join(voters),
        "auto.create.topics.enable": "false",
        "offsets.topic.replication.factor": replicas,
        "transaction.state.log.replication.factor": replicas,
        "transaction.state.log.min.isr": max(replicas - 1, 1),
        **_SMALL_AND_FAST,
    }


def render(properties: Mapping[str, object]) -> str:
    """Write Java's properties format."""
    lines = (f"{name}={value}" for name, value in properties.items())
    return "".join(line.replace("\\", "\\\\").replace("\n", "\\n") + "\n" for line in lines)
