"""Runs an app on the partitions that this worker is assigned, exactly once through any fault."""

import asyncio
import gc
import logging
from collections import Counter, deque
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from typing import Any, NoReturn

from aiokafka.errors import KafkaError
from faust.types import TP

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import CLOCK, Clock
from fleetpulse.streams.engine import memory
from fleetpulse.streams.engine.checkpoint import Source
from fleetpulse.streams.engine.faust_app import TransactionalApp
from fleetpulse.streams.engine.interface import RecordBatch
from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.engine.timekeeper import Timekeeper
from fleetpulse.streams.engine.watermarks import WatermarkGenerator
from fleetpulse.streams.engine.writer import Writer
from fleetpulse.streams.kafka.identity import TopicId

log = logging.getLogger("fleetpulse.worker")

_TICK_SECONDS = 0.4
_FINISH_SECONDS = 5
_FENCE_SECONDS = 45
_STUCK_SECONDS = 90  # longer than the group waits for a member that does not rejoin
_MAX_FAILURES, _FAILURES_SECONDS = 3, 120  # of transactions, which reloading is not curing


class Stuck(Exception):
    """The broker is reachable, but the worker makes no progress."""


class StaleAssignment(Exception):
    """The group gave back the partitions of an earlier release, which read fewer topics."""


class Engine:
    """Each table of the app is a stage, and the same partitions of all are held together."""

    def __init__(
        self,
        app: TransactionalApp,
        partitions: int,
        settings: Settings,
        topic_ids: Mapping[str, TopicId] | None = None,
        after_outage: bool = False,
        clock: Clock = CLOCK,
    ) -> None:
        """`after_outage` says that the broker was away, for nobody knows how long."""
        app.engine = self
        self.partition_count, self.topic_ids = partitions, topic_ids or {}
        self.lost: Counter[str] = Counter()
        """By topic, the offsets that were deleted before they were read."""
        self.partitions: dict[TP, Partition] = {}
        """By input. During a rebalance those that may come back stay here, paused, to be read."""
        self._app, self._settings = app, settings
        self._timekeeper, self._seconds = Timekeeper(clock), clock.seconds
        self._watermarks = WatermarkGenerator(
            app.kafka_options, partitions, self._timekeeper, settings
        )
        self._after_outage = after_outage
        self._failed_at: deque[float] = deque(maxlen=_MAX_FAILURES)
        self._writers: dict[TP, Writer] = {}
        self._writing: dict[TP, asyncio.Task[None]] = {}
        self._committed: dict[TP, int] = {}
        self._loaded = self._stopping = False
        self._progressed_at = self._seconds()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[NoReturn] = asyncio.get_running_loop().create_future()

    @property
    def ready(self) -> bool:
        """State is loaded, the broker is in reach, and it has taken a first transaction."""
        timekeeper = self._timekeeper
        return self._loaded and timekeeper.connected and (timekeeper.was_set or not self.partitions)

    @property
    def connected(self) -> bool:
        return self._timekeeper.connected

    @property
    def caught_up(self) -> bool:
        """Every partition has committed what was waiting for it when it was restored."""
        return self.ready and all(part.caught_up for part in self.partitions.values())

    async def run(self) -> NoReturn:
        """Run until an error that only a fresh process can recover from, and raise it."""
        self._spawn(self._app.start())
        self._spawn(self._poll_watermarks())
        self._spawn(memory.trim_periodically())
        await asyncio.shield(self._failure)
        raise AssertionError("the future only ever fails")

    async def stop(self) -> None:
        """Write a checkpoint and leave the group, if the broker allows it within seconds."""
        self._stopping = True
        if not self._failure.done():
            await self._finish_writing()
        with suppress(Exception):
            async with asyncio.timeout(2):
                await self._commit_progress()
                await self._app.group.leave()

    # Called by the app and its tables

    async def on_revoked(self) -> None:
        """A rebalance begins: stop, and commit what can still be committed."""
        self._loaded, self._progressed_at = False, self._seconds()
        await self._finish_writing()
        writers, self._writers = self._writers, {}
        await asyncio.gather(*(writer.close() for writer in writers.values()))

    async def on_assigned(self, numbers: set[int]) -> None:
        """Fence these partitions' earlier owners. Faust restores the tables afterwards."""
        for tp in [tp for tp in self.partitions if tp.partition not in numbers]:
            self.partitions.pop(tp).close()
        if self._stopping:
            await asyncio.Future()  # fencing now would only shut out the next owner
        options = self._app.kafka_options
        self._writers = {
            TP(table.source, number): Writer(options, table.changelog_topic_name, number)
            for table in self._app.state_tables
            for number in numbers
        }
        async with asyncio.timeout(_FENCE_SECONDS):
            # Before the restore, which must then find a checkpoint for each of these.
            self._committed = await self._app.group.committed_offsets(list(self._writers))
            await asyncio.gather(*(writer.fence() for writer in self._writers.values()))
        self._progressed_at = self._seconds()

    def on_stale_assignment(self) -> None:
        """A static member that comes back gets what it had. Only leaving forces a rebalance."""

        async def leave() -> None:
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(_FINISH_SECONDS):
                    await self._app.group.leave()
            raise StaleAssignment("the group's assignment lacks this release's topics")

        self._spawn(leave())

    def on_restored(self) -> None:
        # Every partition is decoded before any is run: state that cannot be used stays untouched.
        gc.unfreeze()
        for table in self._app.state_tables:
            while table.restoring:
                (_, number), buffer = table.restoring.popitem()
                tp = TP(table.source, number)
                if tp in self.partitions:
                    self.partitions.pop(tp).close()
                topic_id, offset = self.topic_ids.get(tp.topic), self._committed.get(tp, 0)
                source = Source(tp.topic, number, self.partition_count, topic_id, offset)
                self.partitions[tp] = Partition(
                    table, source, buffer.entries, self._timekeeper, self._settings
                )
        memory.freeze()
        self._committed.clear()
        if self._after_outage and self.partitions:
            self._after_outage = False
            self._timekeeper.uptime.note_outage(
                min(part.clock for part in self.partitions.values())
            )
        self._writing = {
            tp: self._spawn(self._write(part, self._writers[tp]))
            for tp, part in self.partitions.items()
        }
        self._loaded = True
        numbers = ", ".join(map(str, sorted({tp.partition for tp in self.partitions})))
        log.info("Scoring partitions: %s (of %d).", numbers or "none", self.partition_count)

    def fetch_positions(self) -> dict[TP, int]:
        if not self._loaded:
            return {}
        self._progressed_at = self._seconds()
        if not self._knows_the_time():
            return {}
        return {tp: part.position for tp, part in self.partitions.items() if not part.paused}

    def apply(self, tp: TP, batch: RecordBatch) -> None:
        if self._loaded and self._knows_the_time() and (part := self.partitions.get(tp)):
            self.lost[tp.topic] += part.apply(batch)

    def fail(self, error: BaseException) -> None:
        self._loaded = False
        for task in self._writing.values():
            task.cancel()  # the state in memory may be half changed
        if not self._failure.done():
            self._failure.set_exception(error)

    # Writing

    async def _write(self, part: Partition, writer: Writer) -> None:
        try:
            await part.run(writer)
        except (KafkaError, TimeoutError) as error:
            # Memory is now ahead of Kafka by an unknown amount, so restore from the changelog.
            if self._loaded and not self._stopping:
                self._loaded, self._progressed_at = False, self._seconds()
                failed_at = self._failed_at
                failed_at.append(self._seconds())
                if (
                    len(failed_at) == _MAX_FAILURES
                    and failed_at[-1] - failed_at[0] < _FAILURES_SECONDS
                ):
                    raise
                cause = type(error.__cause__ or error).__name__
                log.warning("A transaction failed (%s); reloading the state from Kafka.", cause)
                await self._app.group.rejoin()

    async def _finish_writing(self) -> None:
        for part in self.partitions.values():
            part.finish()
        if self._writing:
            await asyncio.wait(self._writing.values(), timeout=_FINISH_SECONDS)
        for task in self._writing.values():
            task.cancel()
        self._writing = {}

    # Watermarks

    async def _poll_watermarks(self) -> None:
        await self._watermarks.start()
        reported_lost, restored = False, 0
        while not self._stopping:
            await asyncio.sleep(_TICK_SECONDS)
            with suppress(KafkaError, TimeoutError):
                await self._tick()
            if reported_lost == self._timekeeper.connected:
                reported_lost = not reported_lost
                if reported_lost:
                    log.warning("Lost touch with the broker; the clock stands still meanwhile.")
                else:
                    log.info("Back in touch with the broker.")
            before, restored = restored, sum(self._app.restore_positions().values())
            if reported_lost or restored != before:
                self._progressed_at = self._seconds()
            elif self._seconds() - self._progressed_at > _STUCK_SECONDS:
                raise Stuck(f"nothing was loaded or fetched for {_STUCK_SECONDS} s")

    def _knows_the_time(self) -> bool:
        """Nothing is scored or judged until a commit has confirmed a clock that is in doubt."""
        if not (trusted := self._timekeeper.trusted()):
            for part in self.partitions.values():
                part.commit_soon()
        return trusted

    async def _tick(self) -> None:
        parts = dict(self.partitions) if self._loaded else {}
        progress = {tp: part.progress for tp, part in parts.items() if part.progress is not None}
        if parts:
            # Without the coordinator the global watermark waits, but the local ones need not.
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(1):
                    await self._commit_progress()
                    elsewhere = set(self._watermarks.sources) - parts.keys()
                    if elsewhere:
                        progress |= await self._app.group.committed_offsets(elsewhere)
        watermarks, ends = await self._watermarks.poll(parts, progress)
        if self._loaded and self._knows_the_time():
            for tp, part in parts.items():
                part.observe(ends[tp], watermarks)

    async def _commit_progress(self) -> None:
        """The group's offsets tell other workers, and any lag monitor, how far this one is."""
        moved = {
            tp: part.progress
            for tp, part in self.partitions.items()
            if part.progress is not None and part.progress != self._committed.get(tp)
        }
        if moved:
            await self._app.group.commit_offsets(moved)
            self._committed |= moved

    def _spawn(self, call: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        task = asyncio.create_task(call)
        self._tasks.add(task)
        task.add_done_callback(done)
        return task
