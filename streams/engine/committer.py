"""What one partition writes: its outputs, its flushes to the next stage, and its checkpoints.

An output is committed at once, in one transaction with the state that caused it. All other state
waits for a checkpoint. Flushes and checkpoints go in steps, some of which join each transaction.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, starmap

from msgspec import json

from fleetpulse.streams.engine.cadence import Cadence
from fleetpulse.streams.engine.checkpoint import CHECKPOINT_KEY, Checkpoint, Source
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.interface import Entry, Outbox, Processor, StoreValue
from fleetpulse.streams.engine.timekeeper import Timekeeper
from fleetpulse.streams.engine.writer import Writer

_VALUES_A_STEP = 50  # of a checkpoint, which take a few milliseconds
_STEPS_A_TRANSACTION = 8  # so that outputs never wait long behind one
_MAX_WAITING_OUTPUTS = 10_000
_FLUSHED_ITEMS_A_SECOND = 50
_FLUSH_SECONDS = (1.0, 30.0)
_LINGER_SECONDS, _MOST_LINGER_SECONDS = 1.0, 15.0
_IDLE_CHECKPOINTS = 20  # One in so many is written regardless, or the transactional id expires.


@dataclass
class _Flush:
    offset: int
    steps: Iterator[int]
    items: int = 0


class Committer:
    """`begin`, `step` and `commit` may not be called in the middle of a batch."""

    def __init__(
        self,
        source: Source,
        checkpoint: Checkpoint,
        codec: EntryCodec,
        outbox: Outbox,
        timekeeper: Timekeeper,
        checkpoint_seconds: float,
    ) -> None:
        self.wanted = False
        """A flush and a checkpoint are to begin as soon as none is under way."""
        self._checkpoint, self._codec, self._outbox = checkpoint, codec, outbox
        self._timekeeper, self._seconds = timekeeper, timekeeper.clock.seconds
        self._checkpoint_seconds = checkpoint_seconds
        self._cadence = Cadence(checkpoint_seconds, checkpoint.cadence)
        # The first write is due at once: the group's offsets must not show progress without one.
        now = self._flush_at = self._write_by = self._overdue_at = self._seconds()
        # Both are staggered, so that the partitions do not all write at once.
        place = source.partition / source.partitions
        self._checkpoint_at = now + (place + 1 / source.partitions) * self._cadence.seconds
        self._flush_pace = 1 - place / 4
        self._checkpointing: tuple[int, list[StoreValue]] | None = None
        """While a checkpoint runs: its offset, and the values still to write."""
        self._flushing: _Flush | None = None
        self._flushed: int | None = None
        self._flush_by: float | None = None
        """Once the next flush has been put off."""
        self._staged: list[Iterable[Entry]] = []
        """For the next transaction, in the order in which they were taken."""
        self._steps = 0

    @property
    def under_way(self) -> bool:
        return bool(self._checkpointing or self._flushing)

    @property
    def pending(self) -> bool:
        return self.wanted or self.under_way

    @property
    def full(self) -> bool:
        """The next transaction should take no more work that can wait."""
        return self._steps + len(self._outbox.urgent) // _VALUES_A_STEP >= _STEPS_A_TRANSACTION

    @property
    def behind(self) -> bool:
        overdue = self._checkpointing is not None and self._seconds() > self._overdue_at
        return overdue or len(self._outbox.outputs) > _MAX_WAITING_OUTPUTS

    @property
    def worth_a_checkpoint(self) -> bool:
        return self.pending or len(self._outbox.dirty) > _VALUES_A_STEP

    def write_regardless(self) -> None:
        self._write_by = self._seconds()

    def flush_soon(self) -> None:
        """No more input is coming, so nothing would be saved by waiting."""
        self._flush_at = min(self._flush_at, self._seconds())

    def flush_later(self) -> None:
        """Much more input is coming, which would change the same values again."""
        now = self._seconds()
        if self._flush_at < now + _LINGER_SECONDS:
            self._flush_by = self._flush_by or now + _MOST_LINGER_SECONDS
            self._flush_at = min(now + _LINGER_SECONDS, self._flush_by)

    def begin(self, position: int, processor: Processor) -> bool:
        """Start a flush or a checkpoint, if one is due. Return whether one has started."""
        now = self._seconds()
        if self.wanted and not self.under_way:
            self.wanted, self._flush_at, self._checkpoint_at = False, now, now
        if flush_due := self._flushing is None and now >= self._flush_at:
            self._flushing, self._flush_by = _Flush(position, processor.flush()), None
        if checkpoint_due := self._checkpointing is None and now >= self._checkpoint_at:
            self._checkpointing = (position, dirty := list(self._outbox.dirty))
            self._checkpoint_at = now + self._cadence.after(dirty, now)
            self._overdue_at = now + self._checkpoint_seconds
            self._checkpoint.cadence = self._cadence.seconds / self._checkpoint_seconds
        return flush_due or checkpoint_due

    def step(self) -> bool:
        """A few milliseconds of each. Return whether either has more."""
        self._steps += 1
        if self._flushing:
            self._flush(self._flushing)
        if self._checkpointing:
            self._write_checkpoint(*self._checkpointing)
        return self.under_way

    async def commit(self, writer: Writer, position: int) -> int | None:
        """Return the offset before which all that had to be passed on is now in Kafka."""
        # Nothing is awaited until the commit, so no output is without the state that caused it.
        outbox, checkpoint, clock = self._outbox, self._checkpoint, self._timekeeper.clock
        now, progress, self._steps = self._seconds(), self._flushed, 0
        values, outbox.urgent = outbox.urgent, set()
        outputs, outbox.outputs = outbox.outputs, []
        self._stage(values)
        if self._staged or outputs or now >= self._write_by:
            checkpoint.emitted = max(checkpoint.emitted, position)
            self._write_by = now + _IDLE_CHECKPOINTS * self._checkpoint_seconds
            if clock.wall_lead_ms:  # or the client would stamp them by the machine's clock
                outputs = [each._replace(timestamp=clock.now_ms()) for each in outputs]
            staged, self._staged = self._staged, []
            entries = chain(*staged, [(CHECKPOINT_KEY, json.encode(checkpoint))])
            chunks = chain.from_iterable(starmap(self._codec.split, entries))
            self._timekeeper.on_commit(await writer.commit(outputs, chunks), now)
        return progress

    def close(self) -> None:
        self._outbox, self._staged = Outbox(), []
        self._flushing = self._checkpointing = None

    def _flush(self, flush: _Flush) -> None:
        if (items := next(flush.steps, None)) is not None:
            flush.items += items
            return
        if flush.items:
            least, most = _FLUSH_SECONDS
            wait = min(most, flush.items / _FLUSHED_ITEMS_A_SECOND) * self._flush_pace
            self._flush_at = self._seconds() + max(least, wait)
        self._flushing, self._flushed = None, flush.offset

    def _write_checkpoint(self, offset: int, waiting: list[StoreValue]) -> None:
        outbox, checkpoint = self._outbox, self._checkpoint
        self._stage(outbox.dirty.intersection(waiting[:_VALUES_A_STEP]) - outbox.urgent)
        del waiting[:_VALUES_A_STEP]
        if not waiting:
            if offset != checkpoint.offset:
                self.write_regardless()
            checkpoint.offset, self._checkpointing = offset, None

    def _stage(self, values: set[StoreValue]) -> None:
        outbox = self._outbox
        if outbox.deleted:
            self._staged.append([(key, None) for key in outbox.deleted])
            outbox.deleted.clear()
        self._staged += [value.entries() for value in values]
        outbox.dirty -= values
