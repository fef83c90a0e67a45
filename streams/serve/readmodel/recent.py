"""The whole fleet's latest transitions, read back from Kafka.

So they are committed, outlast a restart, and are the same on every worker, with or without Redis.
"""

import heapq
import logging
import threading
import time
from collections.abc import Iterable
from contextlib import closing
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Raw, json

from fleetpulse.schemas.encoding import decode_transition, transition_to_json
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.reading import committed_consumer, decoded, partitions_of
from fleetpulse.streams.kafka.topics import Topics

log = logging.getLogger("fleetpulse.worker")

KEPT = 2000
_OFFSETS_BACK = 2 * KEPT  # a transaction's marker takes an offset too
_WAIT_MS = 10_000  # a fetch returns as soon as there is news, so a long wait only saves CPU
_GATHER_SECONDS = 0.2
_RETRY_SECONDS = 1


class Entry(NamedTuple):
    place: tuple[int, int, int, str]
    """When it was raised, its time, its offset and its id: the greatest is the newest."""
    type: str
    tenant: str
    agent: str | None
    json: Raw


class RecentTransitions:
    def __init__(self, settings: Settings) -> None:
        self.entries: list[Entry] = []
        """Newest first. The list is replaced and never changed, so any thread may read it."""
        self.caught_up = False
        self._settings = settings

    def start(self) -> None:
        threading.Thread(target=self._run, name="transitions", daemon=True).start()

    def add(self, records: Iterable[Any]) -> None:
        """Of a flood of Kafka records, only those that can stay are decoded."""
        entries = {entry.place: entry for entry in self.entries}
        for record in heapq.nlargest(KEPT, records, key=attrgetter("timestamp", "offset")):
            for each in decoded(record, decode_transition):
                place = (each.emitted or each.time, each.time, record.offset, each.id)
                text = Raw(json.encode(transition_to_json(each)))
                entries[place] = Entry(place, each.type, each.tenant, each.agent, text)
        self.entries = [entries[place] for place in sorted(entries, reverse=True)[:KEPT]]

    def _run(self) -> None:
        while True:
            try:
                self._follow()
            except Exception as error:  # The engine reports what is wrong with the broker.
                log.debug("Cannot read the recent transitions: %r.", error)
            self.caught_up = False
            time.sleep(_RETRY_SECONDS)

    def _follow(self) -> None:
        topics = Topics(self._settings.prefix)
        partitions = partitions_of(self._settings, [topics.transitions, topics.dormancy])
        with closing(committed_consumer(self._settings, fetch_max_wait_ms=_WAIT_MS)) as consumer:
            consumer.assign(partitions)
            starts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
            for tp in partitions:
                consumer.seek(tp, max(starts[tp], ends[tp] - _OFFSETS_BACK))
            while True:
                self.caught_up = self.caught_up or all(
                    consumer.position(tp) >= ends[tp] for tp in partitions
                )
                wait_ms = _WAIT_MS if self.caught_up else 200
                if batches := consumer.poll(timeout_ms=wait_ms, max_records=10 * KEPT):
                    self.add(record for batch in batches.values() for record in batch)
                    time.sleep(_GATHER_SECONDS)
