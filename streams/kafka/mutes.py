"""The mutes in Kafka: a compacted topic, which every worker and notifier reads whole."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any

from msgspec import DecodeError, json

from fleetpulse.schemas.mutes import Mute, Mutes, Scope
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import explained
from fleetpulse.streams.kafka.reading import committed_consumer, partitions_of
from fleetpulse.streams.kafka.tables import read_to_end, write_entries
from fleetpulse.streams.kafka.topics import Topics

log = logging.getLogger("fleetpulse.worker")

_WAIT_MS = 10_000  # A fetch returns as soon as there is news, so a long wait only saves CPU.
_RETRY_SECONDS = 1


def write_mute(settings: Settings, scope: Scope, mute: Mute | None) -> None:
    """None ends the scope's mute."""
    value = None if mute is None else json.encode(mute)
    write_entries(settings, Topics(settings.prefix).mutes, [(scope.key, value)])


def read_mutes(settings: Settings) -> Mutes:
    with mute_reader(settings) as reader:
        return reader.catch_up()


class MuteReader:
    def __init__(self, consumer: Any, partitions: list[Any]) -> None:
        self._consumer, self._partitions = consumer, partitions
        self._table: dict[bytes, Mute] = {}
        self._mutes = Mutes()

    def catch_up(self) -> Mutes:
        """With every mute that was written before this call."""
        return self._apply(read_to_end(self._consumer, self._partitions))

    def wait(self, timeout_ms: int) -> Mutes:
        """Until one changes."""
        return self._apply(self._consumer.poll(timeout_ms=timeout_ms).values())

    def _apply(self, batches: Iterable[list[Any]]) -> Mutes:
        changed = False
        for record in chain.from_iterable(batches):
            changed = True
            try:
                mute = record.value and json.decode(record.value, type=Mute)
            except DecodeError as error:
                place = f"{record.topic}[{record.partition}] at offset {record.offset}"
                log.warning("Skipped a foreign record in %s: %s.", place, error)
                continue
            if mute:
                self._table[record.key] = mute
            else:
                self._table.pop(record.key, None)
        if changed:
            self._mutes = Mutes(self._table.values())
        return self._mutes


@contextmanager
def mute_reader(settings: Settings, **options: object) -> Iterator[MuteReader]:
    partitions = partitions_of(settings, [Topics(settings.prefix).mutes])
    with explained(settings), closing(committed_consumer(settings, **options)) as consumer:
        consumer.assign(partitions)
        yield MuteReader(consumer, partitions)


class MuteFollower:
    """A worker's copy. While Kafka is away, it keeps what it last read."""

    def __init__(self, settings: Settings) -> None:
        self.mutes = Mutes()
        self.loaded = False
        self._settings = settings

    def start(self) -> None:
        threading.Thread(target=self._run, name="mutes", daemon=True).start()

    def _run(self) -> None:
        while True:
            try:
                with mute_reader(self._settings, fetch_max_wait_ms=_WAIT_MS) as reader:
                    self.mutes, self.loaded = reader.catch_up(), True
                    while True:
                        self.mutes = reader.wait(_WAIT_MS)
            except Exception as error:  # The engine reports what is wrong with the broker.
                log.debug("Cannot read the mutes: %r.", error)
            time.sleep(_RETRY_SECONDS)
