"""Raw records in and out of Kafka, by a client that is not the code under test."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from tests.support.waiting import wait_for


def produce(broker: str, topic: str, values: Iterable[bytes | None], key: bytes = b"key") -> None:
    with KafkaProducer(bootstrap_servers=broker.split(",")) as producer:
        for future in [producer.send(topic, value, key) for value in values]:
            future.get(timeout=60)


def consume(broker: str, topic: str) -> list[Any]:
    """Every committed record that the topic holds now."""
    options = {
        "isolation_level": "read_committed",
        "auto_offset_reset": "earliest",
        "fetch_max_wait_ms": 50,
    }
    records: list[Any] = []
    with closing(KafkaConsumer(bootstrap_servers=broker.split(","), **options)) as consumer:
        partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)

        def caught_up() -> bool:
            for batch in consumer.poll(timeout_ms=100, max_records=100_000).values():
                records.extend(batch)
            return all(consumer.position(partition) >= end for partition, end in ends.items())

        wait_for(caught_up, 60, f"the end of {topic}")
    return records
