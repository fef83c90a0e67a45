"""Consuming committed records, with or without a consumer group."""

import heapq
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from operator import attrgetter
from typing import Any, TypeVar

from kafka import KafkaConsumer, TopicPartition

from fleetpulse.schemas.encoding import decode_dead_letter, decode_transition
from fleetpulse.schemas.events import DeadLetter, Transition
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import admin_client, client_options, explained
from fleetpulse.streams.kafka.topics import Topics, partition_counts

log = logging.getLogger(__name__)

T = TypeVar("T")
Stop = Callable[[], bool]

_POLL_MS = 200
_JOIN_MS = 5000


class TopicMissing(Failure):
    """No worker has created the topic yet."""


def read_transitions(
    settings: Settings, *, from_start: bool, stop: Stop | None = None
) -> Iterator[Transition]:
    """Yield committed transitions and dormancy events, until `stop` returns true.

    Nothing happens before the first `next`. `stop` is asked several times a second, first when
    the starting offsets are fixed. Order holds for one key within one topic. No group is joined,
    and an outage after the start is waited out.
    """
    return _read(settings, Topics(settings.prefix).events, decode_transition, from_start, stop)


def read_dead_letters(
    settings: Settings, *, from_start: bool, stop: Stop | None = None
) -> Iterator[DeadLetter]:
    """Yield dead letters, as `read_transitions` does transitions."""
    names = [Topics(settings.prefix).dead_letters]
    return _read(settings, names, decode_dead_letter, from_start, stop)


def _read(
    settings: Settings,
    topics: Sequence[str],
    decode: Callable[[bytes], T],
    from_start: bool,
    stop: Stop | None,
) -> Iterator[T]:
    partitions = partitions_of(settings, topics)
    with explained(settings), closing(committed_consumer(settings)) as consumer:
        consumer.assign(partitions)
        starts = consumer.beginning_offsets if from_start else consumer.end_offsets
        for partition, offset in starts(partitions).items():
            consumer.seek(partition, offset)
        while not (stop and stop()):
            batches = consumer.poll(timeout_ms=_POLL_MS, max_records=10_000).values()
            for record in heapq.merge(*batches, key=attrgetter("timestamp")):
                yield from decoded(record, decode)


def decoded(record: Any, decode: Callable[[bytes], T]) -> Iterator[T]:
    """The record's value, or nothing if it is not one of ours."""
    try:
        value = decode(record.value or b"")
    except Refused as refusal:
        place = f"{record.topic}[{record.partition}] at offset {record.offset}"
        log.warning("Skipped a foreign record in %s: %s", place, refusal.reason)
    else:
        yield value


def partitions_of(settings: Settings, topics: Sequence[str]) -> list[Any]:
    """Reading creates nothing, so that a mistyped prefix is an error and not a long silence."""
    with admin_client(settings) as admin:
        counts = partition_counts(admin, topics, "read")
    if missing := [name for name in topics if name not in counts]:
        raise TopicMissing(
            f"Found no topic {missing[0]} to read at {settings.broker}: "
            "start a worker first, or check --prefix."
        )
    return [TopicPartition(name, n) for name, count in counts.items() for n in range(count)]


def committed_consumer(settings: Settings, **options: object) -> Any:
    """A `KafkaConsumer` that sees no aborted record, and commits nothing by itself."""
    return KafkaConsumer(
        **client_options(settings),
        isolation_level="read_committed",
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        allow_auto_create_topics=False,
        metrics_enabled=False,
        **options,
    )


def poll_group(consumer: Any, timeout_ms: int, max_records: int) -> list[Any]:
    """The next records for a member of a consumer group."""
    # kafka-python can forget a join that outlasts one poll, and then gets no assignment.
    coordinator = consumer._coordinator
    if coordinator.rejoining:
        coordinator.request_rejoin()
        coordinator.ensure_active_group(timeout_ms=_JOIN_MS)
    batches = consumer.poll(timeout_ms=timeout_ms, max_records=max_records).values()
    return [record for batch in batches for record in batch]
