"""Reading and writing a compacted topic as a table, with plain Kafka clients."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from kafka import KafkaProducer

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import client_options, explained

Entry = tuple[bytes, bytes | None]
"""A key with its value, or with None to delete it."""

_TIMEOUT_MS = 10_000
_POLL_MS = 200


def read_to_end(consumer: Any, partitions: Sequence[Any]) -> Iterator[list[Any]]:
    """Batches, from the consumer's positions to the present ends. Raises if Kafka is away."""
    ends = consumer.end_offsets(partitions, timeout_ms=_TIMEOUT_MS)
    while any((consumer.position(tp, _TIMEOUT_MS) or 0) < end for tp, end in ends.items()):
        if batches := consumer.poll(timeout_ms=_POLL_MS, max_records=10_000):
            yield [record for batch in batches.values() for record in batch]
        else:  # A poll would wait for ever for a broker that is lost, or a log that was cut.
            now = consumer.end_offsets(partitions, timeout_ms=_TIMEOUT_MS)
            ends = {tp: min(end, now[tp]) for tp, end in ends.items()}


class TableWriter:
    """Entries reach one partition in order, so a reader never sees a later one alone."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings, self._topic = settings, topic
        with explained(settings):
            self._producer = KafkaProducer(
                **client_options(settings),
                enable_idempotence=True,
                acks="all",
                max_block_ms=_TIMEOUT_MS,
                request_timeout_ms=_TIMEOUT_MS // 2,
                delivery_timeout_ms=_TIMEOUT_MS,
                allow_auto_create_topics=False,
                metrics_enabled=False,
            )

    def write(
        self,
        entries: Iterable[Entry],
        partition: int | None = None,
        headers: list[tuple[str, bytes]] | None = None,
    ) -> list[int]:
        """Return their offsets, once Kafka has all. With no partition, each key picks its own."""
        with explained(self._settings):
            send = self._producer.send
            sent = [send(self._topic, value, key, headers, partition) for key, value in entries]
            return [future.get(_TIMEOUT_MS / 1000).offset for future in sent]

    def close(self) -> None:
        with explained(self._settings):
            self._producer.close(timeout=1)


def write_entries(settings: Settings, topic: str, entries: Iterable[Entry]) -> None:
    with closing(TableWriter(settings, topic)) as writer:
        writer.write(entries)
