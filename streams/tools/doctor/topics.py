"""Whether the topics are as a worker needs them."""

from collections.abc import Iterator
from typing import Any

from kafka import errors
from kafka.admin import ConfigResource, ConfigResourceType

from fleetpulse.scorers.core.words import counted, listed
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.tools.doctor.check import Check

Layout = dict[str, list[dict[str, Any]]]
"""Each topic's partitions, as the broker describes them."""

_SAFE_REPLICAS = 3


def check_topics(admin: Any, topics: Topics, brokers: int) -> list[Check]:
    described = admin.describe_topics(list(topics.all))
    denied = errors.TopicAuthorizationFailedError.errno
    if hidden := [topic["name"] for topic in described if topic["error_code"] == denied]:
        found = f"This user may not see {some(hidden)}."
        return [_failed(found, f"Grant it the topics that start with {topics.prefix}.")]
    layout: Layout = {topic["name"]: topic["partitions"] for topic in described}
    if missing := [name for name in topics.all if not layout.get(name)]:
        found = f"Missing: {listed(missing)}."
        if len(missing) == len(topics.all):
            found = f"There is no topic with the prefix {topics.prefix}."
        return [_failed(found, "Check --prefix, or start a worker: it creates what is missing.")]

    problems = [
        *_unequal(layout, topics),
        *_not_compacted(admin, topics),
        *_under_replicated(layout, brokers),
    ]
    partitions = counted(len(layout[topics.actions]), "partition")
    replicas = counted(min(map(_replicas, layout.values())), "replica")
    found = f"All {len(layout)} are there, with {partitions}, {replicas} and compacted changelogs."
    return problems or [Check("topics", "ok", found)]


def _unequal(layout: Layout, topics: Topics) -> Iterator[Check]:
    counts = {name: len(layout[name]) for name in topics.copartitioned}
    if len(set(counts.values())) > 1:
        each = listed(f"{name} has {count}" for name, count in counts.items())
        yield _failed(
            f"Partition counts differ: {each}.",
            "State is stored by partition, so choose a new prefix and send the actions again.",
        )


def _not_compacted(admin: Any, topics: Topics) -> Iterator[Check]:
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in topics.changelogs]
    configs = admin.describe_configs(resources, config_filter="all").get("topic", {})
    for name in topics.changelogs:
        policy = configs.get(name, {}).get("cleanup.policy", {}).get("value")
        if policy is None:
            found = f"The broker does not tell whether {name} is compacted."
            yield Check("topics", "warning", found, "Grant this user DescribeConfigs on it.")
        elif policy != "compact":
            yield _failed(
                f"{name} has cleanup.policy={policy}, so retention will delete scores.",
                f"Run kafka-configs.sh --alter --topic {name} --add-config cleanup.policy=compact",
            )


def _under_replicated(layout: Layout, brokers: int) -> Iterator[Check]:
    if leaderless := [name for name, ps in layout.items() if any(p["leader_id"] < 0 for p in ps)]:
        found = f"A partition has no leader in {some(leaderless)}."
        yield _failed(found, "Start the brokers that are down.")
    elif lagging := [name for name, ps in layout.items() if not all(map(_in_sync, ps))]:
        found = f"A replica is out of sync in {some(lagging)}."
        yield Check("topics", "warning", found, "Look for a broker that is down or overloaded.")
    wanted = min(brokers, _SAFE_REPLICAS)
    if few := [name for name, partitions in layout.items() if _replicas(partitions) < wanted]:
        yield Check(
            "topics",
            "warning",
            f"With {brokers} brokers, there are under {wanted} replicas of {some(few)}.",
            "Add replicas with kafka-reassign-partitions.sh, so that one lost disk loses nothing.",
        )


def _in_sync(partition: dict[str, Any]) -> bool:
    return len(partition["isr_nodes"]) == len(partition["replica_nodes"])


def _replicas(partitions: list[dict[str, Any]]) -> int:
    return min(len(partition["replica_nodes"]) for partition in partitions)


def _failed(found: str, advice: str) -> Check:
    return Check("topics", "failed", found, advice)
