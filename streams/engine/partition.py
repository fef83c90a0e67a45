"""One partition of one stage: its processor, and the transactions that make its work last.

State is changed in memory. An output goes out at once, in one transaction with the state that
caused it; all other state waits for a checkpoint. After a crash the input is read again from
the last checkpoint, and each unit of state skips the offsets that it has seen.
"""

import asyncio
import time
from collections import deque
from collections.abc import Mapping

from msgspec import Struct, json

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.interface import (
    Batch,
    Clock,
    Entry,
    NotYet,
    Outbox,
    Recovered,
    Stage,
    Unit,
)
from fleetpulse.streams.engine.writer import Writer
from fleetpulse.streams.errors import Failure

_BOOKMARK_KEY = b'["bookmark"]'
_UNITS_A_TRANSACTION = 200  # of a checkpoint, so that outputs never wait long behind it
_MAX_WAITING_OUTPUTS = 10_000
_REPORTED_ITEMS_A_SECOND = 50
_REPORT_SECONDS = (1.0, 30.0)
_RETRY_SECONDS = 0.2
_MAX_SIGHTINGS = 150  # about a minute: a partition further behind than that has a stopped clock


class Bookmark(Struct):
    """A partition's place in its input. Every transaction writes it."""

    partitions: int
    checkpoint: int = 0
    """Every record before this offset is in the stored state."""
    answered: int = 0
    clock: int = 0


class Partition:
    def __init__(
        self,
        stage: Stage,
        number: int,
        partitions: int,
        stored: Mapping[bytes, bytes],
        writer: Writer,
        settings: Settings,
    ) -> None:
        self.stage, self.number, self.writer = stage, number, writer
        self._codec = EntryCodec(stage.changelog)
        entries = self._codec.join(stored)
        self._bookmark = _read_bookmark(entries.pop(_BOOKMARK_KEY, None), stage, partitions)
        self._outbox = Outbox()

        self.position = self._bookmark.checkpoint
        """The next offset to apply."""
        self.progress: int | None = None
        """All that the records before this offset had to pass on is in Kafka."""
        self.end: int | None = None
        """The input's high-water mark, when it was last seen."""
        self.clock = self._bookmark.clock or now_ms()
        answered = self._bookmark.answered
        older, self._codec.older = self._codec.older, {}
        self.processor = stage.load(
            Recovered(number, entries, answered, self.clock, self._outbox, older)
        )

        self._loaded_at = now_ms()
        self._sightings: deque[tuple[int, Clock]] = deque(maxlen=_MAX_SIGHTINGS)
        self._wake = asyncio.Event()
        self._closing = False
        self._retry_at = self._report_at = 0.0
        self._checkpoint_seconds = settings.checkpoint_seconds
        # Staggered, so that the partitions do not all write at once.
        self._checkpoint_at = (
            time.monotonic() + (number + 1) / partitions * self._checkpoint_seconds
        )
        self._checkpoint: tuple[int, list[Unit]] | None = None
        """While one runs: its offset, and the units still to write."""

    @property
    def hungry(self) -> bool:
        """Whether to fetch more. Input waits while the writes fall behind."""
        now = time.monotonic()
        return not (
            self._closing
            or now < self._retry_at
            or len(self._outbox.outputs) > _MAX_WAITING_OUTPUTS
            or (self._checkpoint is not None and now > self._checkpoint_at)
        )

    def apply(self, batch: Batch) -> None:
        """Apply a batch if it starts where the partition stands; any other is fetched again."""
        if self._closing or batch.start != self.position:
            return
        if batch.end < batch.start:
            raise Failure(
                f"{self.stage.topic} ends before offset {batch.start} of partition {self.number}, "
                "which was already scored, so it was made anew or cut short: use a new prefix."
            )
        try:
            self.processor.apply(batch.records, now_ms())
            self.position = batch.end
        except NotYet as wait:
            self.position, self._retry_at = wait.offset, time.monotonic() + _RETRY_SECONDS
        self._move_clock()
        if self._outbox.outputs or self._outbox.urgent:
            self._wake.set()

    def sight(self, end: int, clock: Clock) -> None:
        """The input ended at `end` at that time: move the clock there once that is applied."""
        self.end = end
        self._sightings.append((end, clock))
        self._move_clock()
        self._wake.set()

    async def run(self) -> None:
        """Write until `finish` is called and all is written. Raises when a transaction fails."""
        while True:
            await self._wake.wait()
            self._wake.clear()
            last_round = self._closing and self._checkpoint is None
            await self._write(everything=last_round)
            if last_round:
                return
            if self._checkpoint or self._closing:
                self._wake.set()

    def finish(self) -> None:
        """Take no more input, and have `run` end with a checkpoint."""
        self._closing = True
        self._wake.set()

    def _move_clock(self) -> None:
        clock = None
        while self._sightings and self._sightings[0][0] <= self.position:
            clock = self._sightings.popleft()[1]
        if clock and clock.own and not self._closing:
            self.clock = clock.own
            self.processor.tick(clock._replace(since=max(clock.since, self._loaded_at)), now_ms())

    async def _write(self, everything: bool) -> None:
        # Nothing is awaited until the commit, so the transaction is a snapshot of one instant.
        outbox, bookmark, now = self._outbox, self._bookmark, time.monotonic()
        progress = self.progress
        if everything or now >= self._report_at:
            progress = self.position
            if items := self.processor.report():
                least, most = _REPORT_SECONDS
                self._report_at = now + min(most, max(least, items / _REPORTED_ITEMS_A_SECOND))
        if everything or (self._checkpoint is None and now >= self._checkpoint_at):
            self._checkpoint = (self.position, list(outbox.changed))
            self._checkpoint_at = now + self._checkpoint_seconds

        units, outbox.urgent = outbox.urgent, set()
        outputs, outbox.outputs = outbox.outputs, []
        before = bookmark.checkpoint
        if self._checkpoint:
            offset, waiting = self._checkpoint
            count = len(waiting) if everything else _UNITS_A_TRANSACTION
            units.update(outbox.changed.intersection(waiting[:count]))
            del waiting[:count]
            if not waiting:
                bookmark.checkpoint, self._checkpoint = offset, None
        if units or outputs or bookmark.checkpoint != before:
            outbox.changed -= units
            bookmark.answered, bookmark.clock = max(bookmark.answered, self.position), self.clock
            await self.writer.commit(outputs, self._entries(units))
        self.progress = progress

    def _entries(self, units: set[Unit]) -> list[Entry]:
        entries = [entry for unit in units for entry in unit.entries()]
        entries.append((_BOOKMARK_KEY, json.encode(self._bookmark)))
        return [chunk for entry in entries for chunk in self._codec.split(*entry)]


def _read_bookmark(stored: bytes | None, stage: Stage, partitions: int) -> Bookmark:
    bookmark = Bookmark(partitions) if stored is None else json.decode(stored, type=Bookmark)
    if bookmark.partitions != partitions:
        raise repartitioned(stage.topic, partitions, bookmark.partitions)
    return bookmark


def repartitioned(topic: str, now: int, before: int) -> Failure:
    return Failure(
        f"{topic} has {now} partitions but its scores are stored in {before}: "
        "use a new prefix and send the actions again."
    )
