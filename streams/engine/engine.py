"""Runs stages on the partitions that this worker is given, exactly once through any fault."""

import asyncio
import gc
import logging
import time
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from aiokafka.errors import KafkaError
from faust.types import TP

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine import memory
from fleetpulse.streams.engine.app import BatchApp
from fleetpulse.streams.engine.interface import Batch, Relay, Stage
from fleetpulse.streams.engine.lookout import Lookout
from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.engine.writer import Writer
from fleetpulse.streams.kafka.topics import Topics

log = logging.getLogger("fleetpulse.worker")

_TICK_SECONDS = 0.4
_REQUEST_SECONDS = 3
_RELEASE_SECONDS = 5
_FENCE_SECONDS = 45
_STUCK_SECONDS = 90  # longer than the group waits for a member that does not rejoin


class Stuck(Exception):
    """The broker answers, and still the worker gets nowhere."""


class Engine:
    """The first stage reads the outside world; the later ones read what it passes on."""

    def __init__(
        self, stages: Sequence[Stage], partitions: int, settings: Settings, worker_id: str
    ) -> None:
        self.partition_count = partitions
        self.partitions: dict[TP, Partition] = {}
        """By input. During a rebalance those that may come back stay here, frozen, to be read."""
        self._stages, self._settings = stages, settings
        self._app = BatchApp(stages, self, settings, worker_id)
        otlp_topic = settings.otlp_topic
        relay = Relay(otlp_topic, Topics(settings.prefix).otlp_group) if otlp_topic else None
        self._lookout = Lookout(self._app.kafka_options, stages[0].topic, partitions, relay)
        self._writers: dict[TP, Writer] = {}
        self._writing: dict[TP, asyncio.Task[None]] = {}
        self._published: dict[TP, int] = {}
        self._loaded = self._stopping = False
        self._moved_at = time.monotonic()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[NoReturn] = asyncio.get_running_loop().create_future()

    @property
    def ready(self) -> bool:
        """State is loaded and the broker is in reach."""
        return self._loaded and self._lookout.in_touch

    async def run(self) -> NoReturn:
        """Run until something happens that only a fresh process can get over, and raise that."""
        self._spawn(self._app.start())
        self._spawn(self._keep_time())
        self._spawn(memory.give_back())
        await asyncio.shield(self._failure)
        raise AssertionError("the future only ever fails")

    async def stop(self) -> None:
        """Write a checkpoint and leave the group, if the broker allows it within seconds."""
        self._stopping = True
        if not self._failure.done():
            await self._finish_writing()
        with suppress(Exception):
            async with asyncio.timeout(2):
                await self._publish_progress()
                await self._app.consumer.leave()

    # What Faust calls

    async def release(self) -> None:
        self._loaded, self._moved_at = False, time.monotonic()
        await self._finish_writing()
        writers, self._writers = self._writers, {}
        await asyncio.gather(*(writer.close() for writer in writers.values()))

    async def claim(self, numbers: set[int]) -> None:
        for tp in [tp for tp in self.partitions if tp.partition not in numbers]:
            self.partitions.pop(tp).processor.close()
        if self._stopping:
            await asyncio.Future()  # fencing now would only shut out the next owner
        self._writers = {
            TP(stage.topic, number): Writer(self._app.kafka_options, stage.changelog, number)
            for stage in self._stages
            for number in numbers
        }
        async with asyncio.timeout(_FENCE_SECONDS):
            await asyncio.gather(*(writer.fence() for writer in self._writers.values()))
        self._moved_at = time.monotonic()

    def load(self) -> None:
        # Every partition is read before any is run: state that cannot be used stays untouched.
        gc.unfreeze()
        for stage, table in self._app.state_tables.items():
            shelves = table.shelves()
            while shelves:
                number, shelf = shelves.popitem()
                tp = TP(stage.topic, number)
                if stale := self.partitions.pop(tp, None):
                    stale.processor.close()
                self.partitions[tp] = Partition(
                    *(stage, number, self.partition_count, shelf.entries),
                    *(self._writers[tp], self._settings),
                )
        memory.settle()
        self._published.clear()
        self._writing = {tp: self._spawn(self._write(p)) for tp, p in self.partitions.items()}
        self._loaded = True
        self._spawn(self._warn_of_gaps({tp: part.position for tp, part in self.partitions.items()}))
        numbers = ", ".join(map(str, sorted({tp.partition for tp in self.partitions})))
        log.info("Scoring partitions: %s (of %d).", numbers or "none", self.partition_count)

    def wanted(self) -> dict[TP, int]:
        if not self._loaded:
            return {}
        self._moved_at = time.monotonic()
        return {tp: part.position for tp, part in self.partitions.items() if part.hungry}

    def apply(self, stage: Stage, batch: Batch) -> None:
        if self._loaded and (part := self.partitions.get(TP(stage.topic, batch.partition))):
            part.apply(batch)

    def fail(self, error: BaseException) -> None:
        self._loaded = False
        for task in self._writing.values():
            task.cancel()  # the state in memory may be half changed
        if not self._failure.done():
            self._failure.set_exception(error)

    # Writing

    async def _write(self, part: Partition) -> None:
        try:
            await part.run()
        except (KafkaError, TimeoutError) as error:
            # Memory is now ahead of Kafka by an unknown amount. Only the changelog can say.
            if self._loaded and not self._stopping:
                self._loaded, self._moved_at = False, time.monotonic()
                cause = type(error.__cause__ or error).__name__
                log.warning("A transaction failed (%s); reloading the state from Kafka.", cause)
                await self._app.consumer.rejoin()

    async def _finish_writing(self) -> None:
        for part in self.partitions.values():
            part.finish()
        if self._writing:
            await asyncio.wait(self._writing.values(), timeout=_RELEASE_SECONDS)
        for task in self._writing.values():
            task.cancel()
        self._writing = {}

    # Time

    async def _keep_time(self) -> None:
        await self._lookout.start()
        reported_lost, recovered = False, 0
        while not self._stopping:
            await asyncio.sleep(_TICK_SECONDS)
            with suppress(KafkaError, TimeoutError):
                await self._tick()
            if reported_lost == self._lookout.in_touch:
                reported_lost = not reported_lost
                if reported_lost:
                    log.warning("Lost touch with the broker; the clock stands still meanwhile.")
                else:
                    log.info("Back in touch with the broker.")
            before, recovered = recovered, self._app.recovered_offsets()
            if reported_lost or recovered != before:
                self._moved_at = time.monotonic()
            elif time.monotonic() - self._moved_at > _STUCK_SECONDS:
                raise Stuck(f"nothing was loaded or fetched for {_STUCK_SECONDS} s")

    async def _warn_of_gaps(self, positions: dict[TP, int]) -> None:
        with suppress(KafkaError):
            for tp, start in (await self._lookout.starts(positions)).items():
                if 0 < positions[tp] < start:
                    log.error(
                        "Offsets %d to %d of %s, partition %d, expired before they were scored: "
                        "raise the topic's retention.",
                        *(positions[tp], start - 1, *tp),
                    )

    async def _tick(self) -> None:
        parts = dict(self.partitions) if self._loaded else {}
        progress = {tp: part.progress for tp, part in parts.items() if part.progress is not None}
        if parts:
            # Without the coordinator the settled clock waits, but the partitions' own need not.
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(1):
                    await self._publish_progress()
                    elsewhere = set(self._lookout.sources) - parts.keys()
                    progress |= await self._app.consumer.published(elsewhere) if elsewhere else {}
        async with asyncio.timeout(_REQUEST_SECONDS):
            clock, ends = await self._lookout.look(parts, progress)
        if self._loaded:
            for tp, part in parts.items():
                part.sight(ends[tp], clock)

    async def _publish_progress(self) -> None:
        """The group's offsets tell other workers, and any lag monitor, how far this one is."""
        news = {
            tp: part.progress
            for tp, part in self.partitions.items()
            if part.progress is not None and part.progress != self._published.get(tp)
        }
        if news:
            await self._app.consumer.publish(news)
            self._published |= news

    def _spawn(self, call: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        task = asyncio.create_task(call)
        self._tasks.add(task)
        task.add_done_callback(done)
        return task
