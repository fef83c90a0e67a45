"""Whether the topics are as a worker needs them."""

from collections.abc import Iterator
from typing import Any

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MINUTE_MS
from fleetpulse.scorers.core.words import counted, listed
from fleetpulse.streams.kafka import topic_configs
from fleetpulse.streams.kafka.preflight import other_partitions
from fleetpulse.streams.kafka.topics import Topics, deleted_changelog, is_hidden
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.tools.doctor.check import Check, failed, finding

Layout = dict[str, list[dict[str, Any]]]
"""Each topic's partitions, as the broker describes them."""

_SAFE_REPLICAS = 3
_LEAST_TIMESTAMP_LIMIT_MS = MINUTE_MS  # A record that is retried can be this old when it arrives.


def check_topics(admin: Any, topics: Topics, brokers: int) -> list[Check]:
    described = admin.describe_topics(list(topics.all))
    if hidden := [topic["name"] for topic in described if is_hidden(topic)]:
        found = f"This user may not see {some(hidden)}."
        return [_failed(found, f"Grant it the topics that start with {topics.prefix}.")]
    layout: Layout = {each["name"]: each["partitions"] for each in described if each["partitions"]}
    if missing := [name for name in topics.all if name not in layout]:
        counts = {name: len(partitions) for name, partitions in layout.items()}
        if failure := deleted_changelog(admin, topics, counts):
            return [failed("topics", failure, "use a new prefix")]
        found = f"Missing: {listed(missing)}."
        if len(missing) == len(topics.all):
            found = f"There is no topic with the prefix {topics.prefix}."
        if topics.awaits_upgrade(layout):
            advice = "They are new in this release, and its first worker creates them."
            return [
                Check("topics", "warning", found, advice),
                *_problems(admin, topics, layout, brokers),
            ]
        return [_failed(found, "Check --prefix, or start a worker: it creates what is missing.")]

    partitions = counted(len(layout[topics.actions]), "partition")
    replicas = counted(min(map(_replicas, layout.values())), "replica")
    found = f"All {len(layout)} are there, with {partitions}, {replicas} and compacted changelogs."
    return _problems(admin, topics, layout, brokers) or [Check("topics", "ok", found)]


def check_settings(settings: Settings, counts: dict[str, int]) -> Iterator[Check]:
    """What the settings say of topics, set against the partition counts of those that exist."""
    if remark := other_partitions(settings, counts[Topics(settings.prefix).actions]):
        if settings.partitions == Settings().partitions:  # Then it may never have been set.
            yield Check("topics", "ok", f"{remark.cause}.")
        else:
            yield finding("topics", "warning", remark)
    if settings.otlp_topic and settings.otlp_topic not in counts:
        found = f"The otlp_topic, {settings.otlp_topic}, is missing."
        yield Check("topics", "warning", found, "Start a worker with that setting: it creates it.")


def _problems(admin: Any, topics: Topics, layout: Layout, brokers: int) -> list[Check]:
    return [
        *_unequal(layout, topics),
        *_misconfigured(admin, topics, list(layout)),
        *_under_replicated(layout, brokers),
    ]


def _unequal(layout: Layout, topics: Topics) -> Iterator[Check]:
    counts = {name: len(layout[name]) for name in topics.copartitioned if name in layout}
    if len(set(counts.values())) > 1:
        each = listed(f"{name} has {count}" for name, count in counts.items())
        yield _failed(
            f"Partition counts differ: {each}.",
            "State is stored by partition: `fleetpulse backup` and `restore` move it to a new "
            "prefix.",
        )


def _misconfigured(admin: Any, topics: Topics, names: list[str]) -> Iterator[Check]:
    configs = topic_configs.read_configs(admin, names)
    if untold := [name for name in names if name not in configs]:
        found = f"The broker does not tell the configuration of {some(untold)}."
        yield Check("topics", "warning", found, "Grant this user DescribeConfigs on them.")
    for obstacle in (
        *topic_configs.expiring(configs, topics.changelogs),
        *topic_configs.too_small(configs),
    ):
        yield finding("topics", "failed", obstacle)
    for obstacle in (
        *topic_configs.growing(configs, topics.changelogs),
        *topic_configs.uncompacted(configs, topics.tables),
        *topic_configs.short_history(configs, topics.events),
    ):
        yield finding("topics", "warning", obstacle)
    for limit in topic_configs.TIMESTAMP_LIMITS:
        if tight := [
            name
            for name, config in configs.items()
            if config.get("message.timestamp.type") == "CreateTime"
            and int(config.get(limit, _LEAST_TIMESTAMP_LIMIT_MS)) < _LEAST_TIMESTAMP_LIMIT_MS
        ]:
            found = f"The {limit} of {some(tight)} would refuse a record that is a minute out."
            yield Check("topics", "warning", found, f"Raise it to {_LEAST_TIMESTAMP_LIMIT_MS}.")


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
