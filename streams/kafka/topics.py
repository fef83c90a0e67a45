"""The names of fleetpulse's topics, and creating those that are missing."""

import logging
from collections.abc import Container, Sequence
from itertools import pairwise
from typing import Any

from kafka import errors
from kafka.partitioner.default import murmur2

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure, Obstacle
from fleetpulse.streams.kafka.connection import GRANT, admin_client
from fleetpulse.streams.kafka.creation import create_topics
from fleetpulse.streams.kafka.topic_configs import expiring, read_configs

log = logging.getLogger("fleetpulse.topics")


class Topics:
    """The names of one installation's topics and consumer groups."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.actions = f"{prefix}.actions"
        self.transitions = f"{prefix}.transitions"
        self.dormancy = f"{prefix}.dormancy"
        self.dead_letters = f"{prefix}.dead-letters"
        self.tenant_feed = f"{prefix}.tenant-feed"
        self.span_feed = f"{prefix}.span-feed"
        self.agent_changelog = f"{prefix}.agents-changelog"
        self.tenant_changelog = f"{prefix}.tenants-changelog"
        self.trace_changelog = f"{prefix}.traces-changelog"
        self.mutes = f"{prefix}.mutes"
        self.notifications = f"{prefix}.notifications"  # What `notify` has told, and has yet to.

        self.events = (self.transitions, self.dormancy)
        self.sources = {
            self.agent_changelog: self.actions,
            self.tenant_changelog: self.tenant_feed,
            self.trace_changelog: self.span_feed,
        }
        """The input of each changelog's stage."""
        self.changelogs = tuple(self.sources)
        self.inputs = (self.span_feed, self.actions, self.tenant_feed)  # each feeds the next
        # State is laid out by these, so they need equal partition counts.
        self.copartitioned = (self.actions, self.tenant_feed, self.span_feed, *self.changelogs)
        self.outputs = (*self.events, self.dead_letters)
        self.tables = (self.mutes, self.notifications)  # Compacted too, but no stage's.
        self.all = (*self.copartitioned, *self.tables, *self.outputs)
        self.added = (self.span_feed, self.trace_changelog, *self.tables)
        """Those that the release with two stages did not have."""

        self.group = f"{prefix}.workers"
        self.otlp_group = f"{prefix}.otlp"  # It reads the OpenTelemetry Collector's topic.

    def awaits_upgrade(self, present: Container[str]) -> bool:
        return all((name in present) != (name in self.added) for name in self.all)


def transactional_id(changelog: str, partition: int) -> str:
    return f"{changelog}-{partition}"


def ensure_topics(settings: Settings) -> int:
    """Create the missing topics, wait for their leaders, and return the partition count.

    The count of topics that exist beats the setting. Several processes may call this at once.
    A changelog that was deleted, or that Kafka would expire, is refused.
    """
    topics = Topics(settings.prefix)
    with admin_client(settings) as admin:
        described = admin.describe_topics(list(topics.all))
        visible = visible_counts(described)
        if topics.actions in visible and any(map(is_hidden, described)):
            return visible[topics.actions]  # A sender, which may see no other topic.
        counts = partition_counts(admin, topics.all)
        partitions = _agreed_count(topics, counts) or settings.partitions
        if failure := deleted_changelog(admin, topics, counts):
            raise failure
        created: list[str] = []
        if topics.actions not in counts:
            # Alone and first, so that processes with different settings all adopt one count.
            created += create_topics(admin, settings, [topics.actions], partitions)
            partitions = partition_counts(admin, topics.all)[topics.actions]
        compacted = [name for name in (*topics.changelogs, *topics.tables) if name not in counts]
        created += create_topics(admin, settings, compacted, partitions, changelogs=True)
        feeds = [name for name in topics.inputs if name not in {*counts, topics.actions}]
        created += create_topics(admin, settings, feeds, partitions)
        created += create_outputs(admin, settings, counts, partitions)
        # The outputs come last, so with one of them there, a topic that was missing is news.
        if created and any(name in counts for name in topics.outputs):
            log.warning("Created the missing %s.", ", ".join(created))
        admin.wait_for_topics(topics.all)
        for obstacle in expiring(read_configs(admin, topics.changelogs), topics.changelogs):
            raise obstacle
    return partitions


def create_outputs(
    admin: Any, settings: Settings, present: Container[str], partitions: int
) -> list[str]:
    """Create those that are missing, and return their names."""
    topics = Topics(settings.prefix)
    missing = [name for name in topics.outputs if name not in present]
    events = [name for name in missing if name in topics.events]
    others = [name for name in missing if name not in events]
    created = create_topics(admin, settings, events, partitions, events=True)
    return created + create_topics(admin, settings, others, partitions)


def deleted_changelog(admin: Any, topics: Topics, counts: dict[str, int]) -> Failure | None:
    """A changelog that is missing was deleted, if the workers' group has offsets of its input."""
    sources = {name: source for name, source in topics.sources.items() if name not in counts}
    if not any(source in counts for source in sources.values()):
        return None
    scored = {tp.topic for tp, offset in group_offsets(admin, topics.group).items() if offset > 0}
    if not scored:
        return None
    created_since = partition_counts(admin, list(sources))
    deleted = [name for name in sources if sources[name] in scored and name not in created_since]
    return state_deleted(deleted, topics) if deleted else None


def state_deleted(changelogs: Sequence[str], topics: Topics) -> Failure:
    return Failure(
        f"The state in {', '.join(changelogs)} was deleted, and going on would lose scores and "
        f"repeat transitions: use a new prefix, or delete the consumer group {topics.group} to "
        "accept that."
    )


def has_group(admin: Any, group: str) -> bool:
    """Ask this first: on a new cluster, asking after a group makes Kafka create a topic."""
    return any(each["group_id"] == group for each in admin.list_groups())


def group_members(admin: Any, group: str) -> list[Any]:
    return admin.describe_groups([group])[group]["members"] if has_group(admin, group) else []


def group_offsets(admin: Any, group: str) -> dict[Any, int]:
    """What it has committed, by `TopicPartition`."""
    committed = admin.list_group_offsets(group)[group] if has_group(admin, group) else {}
    return {tp: each.offset for tp, each in committed.items()}


def partition_counts(admin: Any, names: Sequence[str], verb: str = "use") -> dict[str, int]:
    """The counts of those topics that exist."""
    described = admin.describe_topics(list(names))
    if hidden := {topic["name"] for topic in described if is_hidden(topic)}:
        raise Obstacle(
            f"This user is not allowed to {verb} the topic {min(hidden)}",
            GRANT,
        )
    return visible_counts(described)


def is_hidden(topic: dict[str, Any]) -> bool:
    """Whether the broker refused to describe it to this user."""
    return bool(topic["error_code"] == errors.TopicAuthorizationFailedError.errno)


def visible_counts(described: list[dict[str, Any]]) -> dict[str, int]:
    return {topic["name"]: len(topic["partitions"]) for topic in described if topic["partitions"]}


def _agreed_count(topics: Topics, counts: dict[str, int]) -> int | None:
    """The count that the copartitioned topics share, or None while there are none."""
    present = [name for name in topics.copartitioned if name in counts]
    for one, other in pairwise(present):
        if counts[one] != counts[other]:
            raise Failure(
                f"{one} has {counts[one]} partitions but {other} has {counts[other]}, and "
                "scores are stored by partition: `fleetpulse backup` and `restore` move them to "
                "a new prefix."
            )
    return counts[present[0]] if present else None


def partition_for(key: bytes, partitions: int) -> int:
    """Choose as Java's producer does. librdkafka's default differs, unless set to `murmur2`."""
    digest: int = murmur2(key)
    return (digest & 0x7FFF_FFFF) % partitions
