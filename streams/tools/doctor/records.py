"""Reading ranges of offsets, without joining a consumer group."""

import time
from collections.abc import Container, Mapping
from typing import Any

from kafka import TopicPartition

from fleetpulse.streams.kafka.connection import BrokerAway

_MAX_READ_SECONDS = 15


class Records:
    """Sees what a worker would: no marker, nothing aborted, nothing of an open transaction."""

    def __init__(self, consumer: Any, present: Container[str]) -> None:
        self._consumer, self._present = consumer, present

    def offsets(self, *topics: str) -> dict[Any, range]:
        """The offsets that each partition holds, up to its oldest open transaction."""
        consumer = self._consumer
        held: dict[Any, range] = {}
        # One at a time: asked about several, kafka-python can lose one from its answer.
        for topic in filter(self._present.__contains__, topics):
            partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
            starts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
            held |= {each: range(starts[each], ends[each]) for each in partitions}
        return held

    def read(self, offsets: Mapping[Any, range]) -> list[Any]:
        """All records at these offsets, or an error: a partial answer would look healthy."""
        consumer = self._consumer
        unread = {partition: wanted for partition, wanted in offsets.items() if wanted}
        if not unread:
            return []
        consumer.assign(list(unread))
        for partition, wanted in unread.items():
            consumer.resume(partition)
            consumer.seek(partition, wanted.start)
        records, deadline = [], time.monotonic() + _MAX_READ_SECONDS
        while unread:
            if time.monotonic() > deadline:
                raise BrokerAway("Kafka is too slow to give its records.")
            for partition, batch in consumer.poll(timeout_ms=100, max_records=10_000).items():
                records += [record for record in batch if record.offset in offsets[partition]]
            for partition, wanted in list(unread.items()):
                if consumer.position(partition) >= wanted.stop:
                    consumer.pause(partition)
                    del unread[partition]
        return records
