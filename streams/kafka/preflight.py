"""What a worker checks of its cluster: before it starts, and again while it runs."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure, Obstacle
from fleetpulse.streams.kafka.acls import missing_topic_acls
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.coordinators import NoCoordinator, coordinator_obstacles
from fleetpulse.streams.kafka.identity import TopicId, made_anew, topic_ids
from fleetpulse.streams.kafka.topic_configs import expiring, growing, read_configs, too_small
from fleetpulse.streams.kafka.topics import (
    Topics,
    create_outputs,
    ensure_topics,
    partition_counts,
    state_deleted,
)

log = logging.getLogger("fleetpulse.worker")


class Prepared(NamedTuple):
    partitions: int
    topic_ids: Mapping[str, TopicId]
    remarks: list[Obstacle]


def prepare(settings: Settings) -> Prepared:
    """As `ensure_topics`, and then raise the first thing that would stop a worker."""
    partitions = ensure_topics(settings)
    with admin_client(settings) as admin:
        for obstacle in _obstacles(admin, settings, partitions, wait=True):
            raise obstacle
        ids = topic_ids(admin, Topics(settings.prefix).copartitioned)
        return Prepared(partitions, ids, list(remarks(admin, settings, partitions)))


def replaced(admin: Any, settings: Settings, before: Mapping[str, TopicId]) -> Failure | None:
    """A topic that was deleted and created again between two checks."""
    topics, now = Topics(settings.prefix), topic_ids(admin, before)
    for name, id in before.items():
        if id.replaced_by(now.get(name)):
            return state_deleted([name], topics) if name in topics.changelogs else made_anew(name)
    return None


def recheck(admin: Any, settings: Settings, partitions: int) -> None:
    """Under a running worker: create a deleted output again, and raise what must stop it."""
    topics = Topics(settings.prefix)
    for obstacle in _obstacles(admin, settings, partitions, wait=False):
        if not isinstance(obstacle, NoCoordinator):
            raise obstacle
    counts = partition_counts(admin, topics.all)
    if deleted := [name for name in topics.copartitioned if name not in counts]:
        # What is in memory belongs to the topics that are gone, so it must not be written.
        raise Obstacle(
            f"{', '.join(deleted)} went missing under a running worker",
            "stop the workers of a prefix before you delete its topics",
        )
    if created := create_outputs(admin, settings, counts, partitions):
        log.warning("Created the missing %s.", ", ".join(created))


def remarks(admin: Any, settings: Settings, partitions: int) -> Iterator[Obstacle]:
    """What an operator should know, though a worker can run."""
    topics = Topics(settings.prefix)
    if remark := other_partitions(settings, partitions):
        yield remark
    configs = read_configs(admin, topics.changelogs)
    yield from growing(configs, topics.changelogs)
    if len(configs) < len(topics.changelogs):
        yield Obstacle(
            "The broker does not tell whether the changelogs are compacted",
            f"grant this user DescribeConfigs on the topics that start with {topics.prefix}",
        )


def other_partitions(settings: Settings, partitions: int) -> Obstacle | None:
    if settings.partitions == partitions:
        return None
    return Obstacle(
        f"The setting partitions is {settings.partitions}, but the topics have {partitions} and "
        "keep them",
        f"set it to {partitions}, or use a new prefix",
    )


def _obstacles(admin: Any, settings: Settings, partitions: int, wait: bool) -> Iterator[Obstacle]:
    topics = Topics(settings.prefix)
    yield from missing_topic_acls(admin, settings)
    configs = read_configs(admin, topics.all)
    yield from expiring(configs, topics.changelogs)
    yield from too_small(configs)
    yield from coordinator_obstacles(admin, settings, partitions, wait)
