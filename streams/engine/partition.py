"""One partition of one stage: its processor, its place in the input, and its watermark.

State is changed in memory. After a crash the input is replayed from the last checkpoint, and each
store value skips the offsets that it has already seen.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

from msgspec import MsgspecError, json

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.arrivals import Backlog
from fleetpulse.streams.engine.checkpoint import CHECKPOINT_KEY, Checkpoint, Source, resume
from fleetpulse.streams.engine.committer import Committer
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.interface import (
    FAR_BEHIND,
    Outbox,
    Processor,
    RecordBatch,
    Restored,
    RetryLater,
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

_RETRY_SECONDS = 0.2
_REPLAY_SECONDS = 60  # Longer, and the backlog is more than the last owner can have applied.
_QUIET_POLLS, _BURST_RECORDS = 4, 200
_STALLED_POLLS = 50  # About 20 s. A clock would also count the time when nothing could be fetched.


class _Poll(NamedTuple):
    end: int
    answered: int
    watermarks: Watermarks


class Partition:
    processor: Processor
    """None once it is closed."""

    def __init__(
        self,
        table: StateTable,
        source: Source,
        replica: Replica,
        backlog: Backlog,
        timekeeper: Timekeeper,
        settings: Settings,
    ) -> None:
        self.topic, self.number = source.topic, source.partition
        self._table, self._source, self._timekeeper = table, source, timekeeper
        self._time, self._outbox, self._backlog = timekeeper.clock, Outbox(), backlog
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

        self._replay_by = self._time.seconds() + _REPLAY_SECONDS
        self._observed_at = self._connected_at = 0
        self._pending: Pending[_Poll] = Pending()
        self._wake = asyncio.Event()
        self._closing = self._reached = self._applying = self._put_off = False
        self._retry_at, self._stalled_polls, self._quiet_polls = self._time.seconds(), 0, 0
        self._wake.set()
        self._committer = Committer(
            *(source, self._checkpoint, self._codec, self._outbox),
            *(timekeeper, settings.checkpoint_seconds),
        )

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
    def size(self) -> int:
        """The values in its store."""
        return len(self._table.data.partitions[self.number])

    @property
    def replaying(self) -> bool:
        """Its state may be older than its clock says, and than what its last owner showed."""
        return self.position < self._backlog.end and self._time.seconds() < self._replay_by

    @property
    def checkpointing(self) -> bool:
        return self._committer.pending

    @property
    def paused(self) -> bool:
        """Backpressure: nothing is fetched while the writes fall behind."""
        return self._closing or self._time.seconds() < self._retry_at or self._committer.behind

    def apply(self, batch: RecordBatch) -> Iterator[None]:
        """Apply a batch if it starts at the partition's position; any other is fetched again.

        It yields every few milliseconds. Nothing of this partition is committed meanwhile.
        """
        if self._closing or self._applying or batch.start != self.position:
            return
        if batch.reset is not None:
            self.lost += self._report_loss(batch.reset)
        if self._quiet_polls >= _QUIET_POLLS and len(batch.records) > _BURST_RECORDS:
            self._committer.flush_later()
        self._stalled_polls = self._quiet_polls = 0
        now, self._applying = self._time.now_ms(), True
        arrived = next((poll.answered for poll in self._pending if poll.end >= batch.end), now)
        try:
            with self.decoding():
                pieces = self._backlog.dated(batch.records, min(arrived, now))
                for number, (records, by) in enumerate(pieces):
                    if number:
                        yield
                    yield from self.processor.apply_in_steps(records, now, by)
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
        self._quiet_polls = self._quiet_polls + 1 if end == self.position else 0
        if self._quiet_polls >= _QUIET_POLLS:
            self._committer.flush_soon()
        elif end - self.position > FAR_BEHIND:
            self._committer.flush_later()
        self._pending.add(_Poll(end, self._time.now_ms(), watermarks))
        self._advance_watermarks()
        self._wake.set()

    def commit_soon(self) -> None:
        """Even if there is nothing new to write."""
        self._committer.write_regardless()
        self._wake.set()

    def checkpoint_soon(self) -> bool:
        """Before a hand-over, unless there is little to write. Return whether it will."""
        if wanted := self._committer.worth_a_checkpoint:
            self._committer.wanted = True
            self._wake.set()
        return wanted

    def resume(self) -> bool:
        if self._closing or self._applying or self._committer.full:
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
        committer = self._committer
        if self._closing or committer.full or not committer.under_way:
            return False
        if self._applying:
            self._put_off = True
            return False
        if not self._step() or committer.full:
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
        """Give up all that is slow to free, as a failed transaction's traceback may keep this."""
        (processor := self.processor).close()
        self.processor, self._outbox = cast(Processor, None), Outbox()
        self._committer.close()
        store = self._table.data.partitions.pop(self.number)
        return [*store.values(), processor]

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
        return self._committer.begin(self.position, self.processor)

    def _step(self) -> bool:
        with self.decoding():
            return self._committer.step()

    async def _write_all(self) -> None:
        """End what is under way, and then flush and store what has changed since."""
        self._committer.wanted = True
        while self._step() or (self._committer.wanted and self._begin()):
            await give_way()

    async def _commit(self, writer: Writer) -> None:
        reached = self._reached
        self.progress = await self._committer.commit(writer, self.position)
        self.caught_up = reached
