"""Progress as the broker sees it. Asking the contender itself would cost it CPU time."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import client_options


class Offsets:
    def __init__(self, settings: Settings, group: str) -> None:
        # It never subscribes, so it reads the group's offsets without joining it.
        self._consumer = KafkaConsumer(
            **client_options(settings), group_id=group, enable_auto_commit=False
        )

    def written(self, topic: str) -> int:
        """Records in a topic, counting the markers of transactions."""
        return sum(self.ends(topic).values())

    def caught_up(self, *topics: str) -> bool:
        return all(
            (self._consumer.committed(partition) or 0) >= end
            for topic in topics
            for partition, end in self.ends(topic).items()
        )

    def close(self) -> None:
        self._consumer.close()

    def ends(self, topic: str) -> dict[TopicPartition, int]:
        numbers = self._consumer.partitions_for_topic(topic)
        return dict(self._consumer.end_offsets([TopicPartition(topic, n) for n in numbers]))


def committed_values(settings: Settings, *topics: str) -> list[bytes]:
    """All that a read_committed consumer can see now."""
    return [record.value for record in committed_records(settings, *topics)]


def committed_records(
    settings: Settings, *topics: str, starts: Mapping[TopicPartition, int] | None = None
) -> Iterator[Any]:
    """The same as whole records, from the beginning of a partition that is not in `starts`."""
    options = client_options(settings) | {"isolation_level": "read_committed"}
    with closing(KafkaConsumer(**options, fetch_max_wait_ms=50)) as consumer:
        parts = [TopicPartition(t, n) for t in topics for n in consumer.partitions_for_topic(t)]
        consumer.assign(parts)
        consumer.seek_to_beginning()
        for part, offset in (starts or {}).items():
            consumer.seek(part, offset)
        ends = consumer.end_offsets(parts)
        while any(consumer.position(part) < end for part, end in ends.items()):
            for batch in consumer.poll(timeout_ms=100).values():
                yield from batch
