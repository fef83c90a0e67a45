"""One partition of one stage: its processor, and the transactions that commit its work.

State is changed in memory. An output is committed at once, in one transaction with the state that
caused it; all other state waits for a checkpoint. After a crash the input is replayed from the
last checkpoint, and each store value skips the offsets that it has already seen.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from msgspec import MsgspecError, json

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.cadence import Cadence
from fleetpulse.streams.engine.checkpoint import CHECKPOINT_KEY, Checkpoint, Source, resume
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.interface import (
    Entry,
    Outbox,
    Processor,
    RecordBatch,
    Restored,
    RetryLater,
    StoreValue,
    Unreadable,
    Watermarks,
)
from fleetpulse.streams.engine.pending import Pending
from fleetpulse.streams.engine.replicas import Replica
from fleetpulse.streams.engine.table import StateTable
from fleetpulse.streams.engine.timekeeper import Timekeeper
from fleetpulse.streams.engine.turns import give_way
from fleetpulse.streams.engine.writer import Writer
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.identity import made_anew

log = logging.getLogger("fleetpulse.worker")

_VALUES_A_STEP = 50  # of a checkpoint, which take a few milliseconds
_STEPS_A_TRANSACTION = 8  # so that outputs never wait long behind one
_MAX_URGENT = _VALUES_A_STEP * _STEPS_A_TRANSACTION
_MAX_WAITING_OUTPUTS = 10_000
_FLUSHED_ITEMS_A_SECOND = 50
_FLUSH_SECONDS = (1.0, 30.0)
_RETRY_SECONDS = 0.2
_IDLE_CHECKPOINTS = 20  # One in so many is written regardless, or the transactional id expires.
_STALLED_POLLS = 50  # About 20 s. A clock would also count the time when nothing could be fetched.


class _Poll(NamedTuple):
    end: int
    answered: int
    watermarks: Watermarks


@dataclass
class _Flush:
    offset: int
    steps: Iterator[int]
    items: int = 0


class Partition:
    processor: Processor
    """None once it is closed."""

    def __init__(
        self,
        table: StateTable,
        source: Source,
        replica: Replica,
        timekeeper: Timekeeper,
        settings: Settings,
    ) -> None:
        self.topic, self.number = source.topic, source.partition
        self._table, self._source, self._timekeeper = table, source, timekeeper
        self._time, self._outbox = timekeeper.clock, Outbox()
        self._codec = EntryCodec(table.changelog_topic_name)
        with self.decoding(" Nothing was changed."):
            self._restore(replica)

        self.position = self._checkpoint.offset
        """The next offset to apply."""
        self.progress: int | None = None
        """All that the records before this offset had to pass on is in Kafka."""
        self.end: int | None = None
        """The input's high-water mark, when it was last seen."""
        self.lost = 0
        """Offsets that were deleted unread, until the engine has counted them."""
        self.caught_up = False
        """It has reached a watermark since it was restored, and committed what came of that."""

        self._observed_at = self._connected_at = 0
        self._pending: Pending[_Poll] = Pending()
        self._wake = asyncio.Event()
        self._closing = self._reached = self._applying = self._put_off = False
        now = self._time.seconds()
        # The first is due at once: the group's offsets must not show progress without a checkpoint.
        self._retry_at = self._flush_at = self._write_by = now
        self._stalled_polls = 0
        self._wake.set()
        self._checkpoint_seconds = settings.checkpoint_seconds
        self._cadence = Cadence(self._checkpoint_seconds, self._checkpoint.cadence)
        self._overdue_at = now
        # Both are staggered, so that the partitions do not all write at once.
        self._checkpoint_at = now + (self.number + 1) / source.partitions * self._cadence.seconds
        self._flush_pace = 1 - self.number / source.partitions / 4
        self._checkpointing: tuple[int, list[StoreValue]] | None = None
        """While a checkpoint runs: its offset, and the values still to write."""
        self._flushing: _Flush | None = None
        self._flushed: int | None = None
        """The progress, once the next transaction is committed."""
        self._staged: list[Entry] = []
        """For the next transaction, in the order in which they were taken."""
        self._checkpoint_wanted, self._steps = False, 0

    @contextmanager
    def decoding(self, then: str = "") -> Iterator[None]:
        """A processor may put off decoding an entry until it is needed."""
        try:
            yield
        except Unreadable as error:
            raise Failure(
                f"{self._table.changelog_topic_name}, partition {self.number}, cannot be decoded "
                f"at the key {error.key[:300]!r}: write a tombstone there to give that entry up, "
                f"or use a new prefix.{then}"
            ) from error

    @property
    def checkpointing(self) -> bool:
        return bool(self._checkpoint_wanted or self._checkpointing or self._flushing)

    @property
    def paused(self) -> bool:
        """Backpressure: nothing is fetched while the writes fall behind."""
        now = self._time.seconds()
        return (
            self._closing
            or now < self._retry_at
            or len(self._outbox.outputs) > _MAX_WAITING_OUTPUTS
            or (self._checkpointing is not None and now > self._overdue_at)
        )

    def apply(self, batch: RecordBatch) -> Iterator[None]:
        """Apply a batch if it starts at the partition's position; any other is fetched again.

        It yields every few milliseconds. Nothing of this partition is committed meanwhile.
        """
        if self._closing or self._applying or batch.start != self.position:
            return
        if batch.reset is not None:
            self.lost += self._report_loss(batch.reset)
        self._stalled_polls, now, self._applying = 0, self._time.now_ms(), True
        arrived = next((poll.answered for poll in self._pending if poll.end >= batch.end), now)
        try:
            with self.decoding():
                yield from self.processor.apply_in_steps(batch.records, now, min(arrived, now))
            self.position = batch.end
        except RetryLater as retry:
            self.position, self._retry_at = retry.offset, self._time.seconds() + _RETRY_SECONDS
        self._applying = False
        self._advance_watermarks()
        if self._outbox.outputs or self._outbox.urgent or self._put_off:
            self._wake.set()

    def observe(self, end: int, watermarks: Watermarks) -> None:
        """These watermarks take effect once the input is applied up to `end`."""
        self.end = end
        if not self._observed_at:
            self._observed_at, stored = self._time.now_ms(), self._checkpoint
            # If this worker was up before the last owner stopped, no outage has gone unseen.
            unbroken = stored.connected_at and watermarks.connected_at <= stored.watermark
            self._connected_at = stored.connected_at if unbroken else self._observed_at
        elif watermarks.connected_at > self._observed_at:
            self._connected_at = watermarks.connected_at
        if end >= self.position:  # or the next fetch will show that the offsets are another topic's
            self._checkpoint.source = self._source.id
        self._warn_if_stalled(end)
        self._pending.add(_Poll(end, self._time.now_ms(), watermarks))
        self._advance_watermarks()
        self._wake.set()

    def commit_soon(self) -> None:
        """Even if there is nothing new to write."""
        self._write_by = self._time.seconds()
        self._wake.set()

    def checkpoint_soon(self) -> bool:
        """Before a hand-over, unless there is little to write. Return whether it will."""
        if wanted := len(self._outbox.dirty) > _VALUES_A_STEP or self.checkpointing:
            self._checkpoint_wanted = True
            self._wake.set()
        return wanted

    def resume(self) -> bool:
        if self._closing or self._applying or len(self._outbox.urgent) > _MAX_URGENT:
            return False
        with self.decoding():
            resumed = self._reached and self.processor.resume(self._time.now_ms())
        if resumed and (self._outbox.outputs or self._outbox.urgent):
            self._wake.set()
        return resumed

    def tidy(self) -> bool:
        if self._closing or self._applying or not self.caught_up:
            return False
        with self.decoding():
            return self.processor.tidy(self._time.now_ms())

    def step(self) -> bool:
        """Go on with a flush or a checkpoint, unless it must wait. Return whether it did."""
        under_way = (self._checkpointing or self._flushing) and not self._closing
        if not under_way or self._steps >= _STEPS_A_TRANSACTION:
            return False
        if self._applying:
            self._put_off = True
            return False
        self._steps += 1
        if not self._step() or self._steps == _STEPS_A_TRANSACTION:
            self._wake.set()
        return True

    async def run(self, writer: Writer, ask_for_steps: Callable[[], None]) -> None:
        """Commit until `finish` is called and all is written. Raises when a transaction fails."""
        while True:
            await self._wake.wait()
            self._wake.clear()
            self._put_off = self._applying
            if self._put_off:
                continue
            if self._closing:
                await self._write_all()
                return await self._commit(writer)
            if self._begin() and self._step():
                self._step()  # A small one then needs no second transaction.
            ask_for_steps()
            await self._commit(writer)

    def finish(self) -> None:
        """Take no more input, and have `run` end with a checkpoint."""
        self._closing = True
        self.commit_soon()  # Its watermark tells the next owner that nothing went unwatched.

    def close(self) -> list[Any]:
        """Give up the store's values, as a failed transaction's traceback may keep this."""
        self.processor.close()
        self.processor, self._outbox = cast(Processor, None), Outbox()
        self._flushing = self._checkpointing = None
        self._staged = []
        return list(self._table.data.partitions.pop(self.number).values())

    def _restore(self, replica: Replica) -> None:
        entries, table = replica.entries, self._table
        if not replica.plain:
            self._codec.join(entries)
        value = entries.pop(CHECKPOINT_KEY, None)
        try:
            stored = json.decode(value[1:], type=Checkpoint) if value else None
        except (MsgspecError, UnicodeError) as error:
            raise Unreadable(CHECKPOINT_KEY) from error
        checkpoint = self._checkpoint = resume(stored, self._source, table.changelog_topic_name)
        self.clock = checkpoint.watermark or self._time.now_ms()
        """The time that deadlines go by: the local watermark."""
        store, uptime = table.data.partitions.setdefault(self.number, {}), self._timekeeper.uptime
        rest = checkpoint.emitted, self.clock, self._outbox
        self.processor = table.processor(
            Restored(self.number, entries, store, *rest, uptime, replica.previews)
        )

    def _report_loss(self, log_start: int) -> int:
        if log_start < self.position:
            raise made_anew(self.topic)
        if log_start > self.position:
            log.error(
                "Offsets %d to %d of %s, partition %d, were deleted before they were scored: "
                "raise the topic's retention.",
                *(self.position, log_start - 1, self.topic, self.number),
            )
            self._timekeeper.uptime.note_outage(self.clock, self._time.now_ms())
        return log_start - self.position

    def _warn_if_stalled(self, end: int) -> None:
        stalled = end > self.position and not (self.paused or self._applying)
        self._stalled_polls = self._stalled_polls + 1 if stalled else 0
        if self._stalled_polls == _STALLED_POLLS:
            log.warning(
                "%s, partition %d, cannot be read past offset %d, so no deadline passes: an open "
                "transaction may be in the way, and `fleetpulse doctor` names it.",
                *(self.topic, self.number, self.position),
            )

    def _advance_watermarks(self) -> None:
        if self._applying:
            return
        reached = self._pending.pop(lambda poll: poll.end <= self.position)
        if reached and (watermarks := reached.watermarks).local and not self._closing:
            self.clock = self._checkpoint.watermark = watermarks.local
            self._reached, self._checkpoint.connected_at = True, self._connected_at
            with self.decoding():
                self.processor.on_watermark(
                    watermarks._replace(connected_at=self._connected_at), self._time.now_ms()
                )

    def _begin(self) -> bool:
        """Start a flush or a checkpoint, if one is due. Return whether one has started."""
        now, checkpoint = self._time.seconds(), self._checkpoint
        if self._checkpoint_wanted and not (self._checkpointing or self._flushing):
            self._checkpoint_wanted, self._flush_at, self._checkpoint_at = False, now, now
        if flush_due := self._flushing is None and now >= self._flush_at:
            self._flushing = _Flush(self.position, self.processor.flush())
        if checkpoint_due := self._checkpointing is None and now >= self._checkpoint_at:
            self._checkpointing = (self.position, dirty := list(self._outbox.dirty))
            self._checkpoint_at = now + self._cadence.after(dirty, now)
            self._overdue_at = now + self._checkpoint_seconds
            checkpoint.cadence = self._cadence.seconds / self._checkpoint_seconds
        return flush_due or checkpoint_due

    def _step(self) -> bool:
        """A few milliseconds of each. Return whether either has more."""
        if self._flushing:
            with self.decoding():
                self._flush(self._flushing)
        if self._checkpointing:
            self._write_checkpoint(*self._checkpointing)
        return bool(self._checkpointing or self._flushing)

    async def _write_all(self) -> None:
        """End what is under way, and then flush and store what has changed since."""
        self._checkpoint_wanted = True
        while self._step() or (self._checkpoint_wanted and self._begin()):
            await give_way()

    def _flush(self, flush: _Flush) -> None:
        if (items := next(flush.steps, None)) is not None:
            flush.items += items
            return
        if flush.items:
            least, most = _FLUSH_SECONDS
            wait = min(most, flush.items / _FLUSHED_ITEMS_A_SECOND) * self._flush_pace
            self._flush_at = self._time.seconds() + max(least, wait)
        self._flushing, self._flushed = None, flush.offset

    def _write_checkpoint(self, offset: int, waiting: list[StoreValue]) -> None:
        outbox, checkpoint = self._outbox, self._checkpoint
        self._stage(outbox.dirty.intersection(waiting[:_VALUES_A_STEP]) - outbox.urgent)
        del waiting[:_VALUES_A_STEP]
        if not waiting:
            if offset != checkpoint.offset:
                self._write_by = self._time.seconds()
            checkpoint.offset, self._checkpointing = offset, None

    def _stage(self, values: set[StoreValue]) -> None:
        outbox = self._outbox
        entries: list[Entry] = [(key, None) for key in outbox.deleted]
        entries += [entry for value in values for entry in value.entries()]
        self._staged += [chunk for entry in entries for chunk in self._codec.split(*entry)]
        outbox.deleted.clear()
        outbox.dirty -= values

    async def _commit(self, writer: Writer) -> None:
        # Nothing is awaited until the commit, so no output is without the state that caused it.
        outbox, checkpoint, now = self._outbox, self._checkpoint, self._time.seconds()
        reached, progress = self._reached, self._flushed
        values, outbox.urgent = outbox.urgent, set()
        outputs, outbox.outputs = outbox.outputs, []
        self._stage(values)
        self._steps = 0
        if self._staged or outputs or now >= self._write_by:
            checkpoint.emitted = max(checkpoint.emitted, self.position)
            self._write_by = now + _IDLE_CHECKPOINTS * self._checkpoint_seconds
            if self._time.wall_lead_ms:  # or the client would stamp them by the machine's clock
                outputs = [each._replace(timestamp=self._time.now_ms()) for each in outputs]
            entries, self._staged = self._staged, []
            entries += self._codec.split(CHECKPOINT_KEY, json.encode(checkpoint))
            self._timekeeper.on_commit(await writer.commit(outputs, entries), now)
        self.progress, self.caught_up = progress, reached
