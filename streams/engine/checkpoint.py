"""A partition's place in its input, and the reasons why a stored one cannot be gone on from."""

from typing import NamedTuple

from msgspec import Struct, field

from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.identity import TopicId, made_anew

CHECKPOINT_KEY = b'["bookmark"]'


class Source(NamedTuple):
    """A partition's input, as the broker had it before the restore."""

    topic: str
    partition: int
    partitions: int
    id: TopicId | None = None
    group_offset: int = 0


class Checkpoint(Struct):
    """Every transaction writes it to the changelog."""

    partitions: int
    offset: int = field(default=0, name="checkpoint")
    """Every record before this offset is in the stored state."""
    emitted: int = field(default=0, name="answered")
    """The outputs of every record before this offset are committed."""
    watermark: int = field(default=0, name="clock")
    source: TopicId | None = None
    """The topic that the offsets are of."""
    connected_at: int = 0
    """As in `Watermarks`."""
    cadence: float = 1.0
    """The share of `checkpoint_seconds` that is waited, for the next owner to start from."""
    restoring: bool = False
    """A backup is being written to the changelog."""


def resume(stored: Checkpoint | None, source: Source, changelog: str) -> Checkpoint:
    if stored is None:
        if source.group_offset > 0:
            raise Failure(
                f"{changelog} has lost its state: partition {source.partition} is empty, though "
                f"{source.topic} was scored up to offset {source.group_offset}. Going on would "
                "repeat transitions: use a new prefix, or delete the consumer group to accept that."
            )
        return Checkpoint(source.partitions, source=source.id)
    if stored.restoring:
        raise Failure(
            f"A restore into {changelog} has not finished: wait for it, or if it was stopped, "
            "restore into another prefix."
        )
    if stored.partitions != source.partitions:
        raise partition_count_changed(source.topic, source.partitions, stored.partitions)
    if stored.offset + stored.emitted and stored.source and stored.source.replaced_by(source.id):
        raise made_anew(source.topic)
    return stored


def partition_count_changed(topic: str, now: int, before: int) -> Failure:
    return Failure(
        f"{topic} has {now} partitions but its scores are stored in {before}: "
        "`fleetpulse backup` and `restore` move them to a new prefix."
    )
