"""What fleetpulse needs of a topic's configuration."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import Any

from kafka.admin import ConfigResource, ConfigResourceType

from fleetpulse.schemas.times import DAY_MS, SECOND_MS, format_duration
from fleetpulse.streams.errors import Obstacle

Config = Mapping[str, str]

MESSAGE_BYTES = 1_048_588
"""Kafka's own default for `max.message.bytes`, which is asked for where a broker's is too low."""
_LEAST_MESSAGE_BYTES = 750_000  # The largest record is a dead letter with 512 KiB in base64.

HISTORY_MS = 90 * DAY_MS
"""How long transitions are kept, in Kafka and in each worker's index."""

TOMBSTONE_SECONDS = 24 * 3600
"""Kafka's default for `delete.retention.ms`."""

TIMESTAMP_LIMITS = (
    "message.timestamp.before.max.ms",
    "message.timestamp.after.max.ms",
    "message.timestamp.difference.max.ms",
)
_RETENTION = ("retention.ms", "retention.bytes")
_NAMES = (
    *("cleanup.policy", "max.message.bytes", "message.timestamp.type"),
    *TIMESTAMP_LIMITS,
    *_RETENTION,
)


def read_configs(admin: Any, topics: Sequence[str]) -> dict[str, Config]:
    """Leaves out the topics that are missing, and those that this user may not ask about."""
    if not topics:
        return {}
    resources = [ConfigResource(ConfigResourceType.TOPIC, name, _NAMES) for name in topics]
    described = admin.describe_configs(resources, config_filter="all").get("topic", {})
    return {name: values_of(described[name]) for name in topics if described.get(name)}


def values_of(described: Mapping[str, Mapping[str, Any]]) -> Config:
    return {name: each["value"] for name, each in described.items() if each["value"] is not None}


def takes_our_records(config: Config) -> bool:
    return int(config.get("max.message.bytes", MESSAGE_BYTES)) >= _LEAST_MESSAGE_BYTES


def expiring(configs: Mapping[str, Config], changelogs: Sequence[str]) -> Iterator[Obstacle]:
    if wrong := _not_compacted(configs, changelogs, kept_for_ever=False):
        yield Obstacle(f"{wrong}, so retention will delete scores", _compact())


def growing(configs: Mapping[str, Config], changelogs: Sequence[str]) -> Iterator[Obstacle]:
    """With no retention limit a changelog loses nothing, so a worker can run on it."""
    if wrong := _not_compacted(configs, changelogs, kept_for_ever=True):
        yield Obstacle(f"{wrong}, and only an unlimited retention keeps the scores", _compact())


def _not_compacted(
    configs: Mapping[str, Config], changelogs: Sequence[str], kept_for_ever: bool
) -> str:
    return ", ".join(
        f"{name} has cleanup.policy={policy}"
        for name in changelogs
        if (policy := configs.get(name, {}).get("cleanup.policy", "compact")) != "compact"
        and all(configs[name].get(limit) == "-1" for limit in _RETENTION) == kept_for_ever
    )


def uncompacted(configs: Mapping[str, Config], tables: Sequence[str]) -> Iterator[Obstacle]:
    """No score depends on these tables, so a worker runs all the same."""
    if wrong := _not_compacted(configs, tables, kept_for_ever=False):
        yield Obstacle(f"{wrong}, so retention will delete entries that are in force", _compact())
    if wrong := _not_compacted(configs, tables, kept_for_ever=True):
        yield Obstacle(f"{wrong} and no retention limit, so it only grows", _compact())


def retention_ms(config: Config) -> float | None:
    """None if the broker does not tell."""
    if "retention.ms" not in config:
        return None
    return inf if (limit := int(config["retention.ms"])) < 0 else limit


def short_history(configs: Mapping[str, Config], events: Sequence[str]) -> Iterator[Obstacle]:
    whole = format_duration(HISTORY_MS / SECOND_MS)
    so = f"so a history that is rebuilt may not cover {whole}"
    known = {name: configs[name] for name in events if name in configs}
    if short := [
        f"{name} is kept for {format_duration(kept / SECOND_MS)}"
        for name, config in known.items()
        if (kept := retention_ms(config)) is not None and kept < HISTORY_MS
    ]:
        yield Obstacle(f"{', '.join(short)}, {so}", set_config("retention.ms", HISTORY_MS))
    # Compaction would keep only each agent's last transition.
    if compacted := [n for n, each in known.items() if "compact" in each.get("cleanup.policy", "")]:
        cause = f"Compaction is on for {', '.join(compacted)}, {so}"
        yield Obstacle(cause, set_config("cleanup.policy", "delete"))


def too_small(configs: Mapping[str, Config]) -> Iterator[Obstacle]:
    if small := [name for name, config in configs.items() if not takes_our_records(config)]:
        least = min(int(configs[name]["max.message.bytes"]) for name in small)
        yield Obstacle(
            f"The max.message.bytes of {', '.join(small)} is {least}, and a worker writes records "
            f"of up to {_LEAST_MESSAGE_BYTES} bytes",
            set_config("max.message.bytes", MESSAGE_BYTES),
        )


def set_config(name: str, value: object) -> str:
    return f"set {name}={value} on each such topic, with kafka-configs.sh --alter"


def _compact() -> str:
    return set_config("cleanup.policy", "compact")
