"""Runs an app on the partitions that this worker is assigned, exactly once through any fault."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Coroutine, Iterable, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NoReturn
from uuid import uuid4

from aiokafka.errors import KafkaError
from faust.types import TP

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import CLOCK, Clock
from fleetpulse.streams.engine import memory
from fleetpulse.streams.engine.assignment import Assignment, Claim
from fleetpulse.streams.engine.checkpoint import Source
from fleetpulse.streams.engine.chores import Chores
from fleetpulse.streams.engine.faust_app import TransactionalApp
from fleetpulse.streams.engine.interface import RecordBatch
from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.engine.progress import Progress
from fleetpulse.streams.engine.release import Releaser
from fleetpulse.streams.engine.replicas import Replicas
from fleetpulse.streams.engine.slices import Slices
from fleetpulse.streams.engine.tasks import Host, Task, Tasks
from fleetpulse.streams.engine.ticker import TICK_SECONDS, Ticker
from fleetpulse.streams.engine.timekeeper import Timekeeper
from fleetpulse.streams.engine.turns import Foreground, give_way
from fleetpulse.streams.engine.watermarks import WatermarkGenerator
from fleetpulse.streams.kafka.identity import TopicId

log = logging.getLogger("fleetpulse.worker")

_STUCK_SECONDS = 90  # longer than the group waits for a member that does not rejoin
_MAX_FAILURES, _FAILURES_SECONDS = 3, 120  # of transactions, which reloading is not curing


class Stuck(Exception):
    """The broker is reachable, but the worker makes no progress."""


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
        app.engine = self
        self.partition_count, self.topic_ids = partitions, topic_ids or {}
        self.lost: Counter[str] = Counter()
        """By topic, the offsets that were deleted before they were read."""
        self.foreground = Foreground()
        self._app, options = app, app.kafka_options
        self._timekeeper, self._seconds = Timekeeper(clock, after_outage), clock.seconds
        self._watermarks = WatermarkGenerator(options, partitions, self._timekeeper, settings)
        self._replicas = Replicas(options, clock.seconds, self.foreground)
        self._chores = Chores(lambda: self._tasks.running(), self.foreground, clock.seconds)
        self._ticker = Ticker(clock.seconds)
        self._releaser = Releaser(self._timekeeper, self._ticker)
        self._tasks = Tasks(
            Host(
                options=options,
                settings=settings,
                timekeeper=self._timekeeper,
                replicas=self._replicas,
                arrivals=self._watermarks.arrivals,
                ask_for_steps=self._chores.wake,
                spawn=self._spawn,
                end_offsets=self._watermarks.end_offsets,
                on_running=self._on_running,
                on_failed=self._on_failed,
            )
        )
        self.partitions = self._tasks.partitions
        """By input."""
        self._progress = Progress(app, self.partitions)
        self._following: asyncio.Task[None] | None = None
        self._claim = Claim("")
        self._assignment: Assignment | None = None
        self._generation, self._tokens = 0, map(f"{uuid4().hex}-{{}}".format, count())
        self._failed_at: deque[float] = deque(maxlen=_MAX_FAILURES)
        self._rebalancing = True
        self._warmed = self._stopping = self._failed_since_assigned = False
        self._announced: frozenset[int] | None = None
        self._progressed_at = self._seconds()
        self._background: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[NoReturn] = asyncio.get_running_loop().create_future()

    @property
    def ready(self) -> bool:
        """State is loaded, the broker is in reach, and it has taken a first transaction.

        A new worker also waits for its standbys, so that the next one can be stopped.
        """
        timekeeper = self._timekeeper
        knows_the_time = timekeeper.was_set or not self.partitions
        return self._loaded and self._warmed and timekeeper.connected and knows_the_time

    @property
    def connected(self) -> bool:
        return self._timekeeper.connected

    @property
    def caught_up(self) -> bool:
        """Every partition has committed what was waiting for it when it was restored."""
        return self.ready and all(part.caught_up for part in self.partitions.values())

    @property
    def settled(self) -> bool:
        """No partition is on its way in or out, so there is time for work that can wait."""
        return self._loaded and not self._tasks.numbers(releasing=True)

    @property
    def whole(self) -> frozenset[int]:
        """The numbers of which it holds every stage's partition."""
        stages = Counter(tp.partition for tp in self.partitions)
        return frozenset(n for n, held in stages.items() if held == len(self._app.state_tables))

    @property
    def standbys(self) -> dict[int, bool]:
        """Whether each has caught up."""
        numbers = self._assignment.standby if self._assignment else ()
        return {n: all(map(self._replicas.is_warm, self._changelogs([n]))) for n in numbers}

    @property
    def _loaded(self) -> bool:
        started = all(task.running or task.releasing for task in self._tasks.held.values())
        return started and self._assignment is not None and not self._failure.done()

    async def run(self) -> NoReturn:
        """Run until an error that only a fresh process can recover from, and raise it."""
        await self._watermarks.start()
        self._spawn(self._app.start())
        self._following = self._spawn(self._replicas.run(self._on_warm))
        self._spawn(self._poll_watermarks())
        self._spawn(self._share_progress())
        self._spawn(self._chores.run(self._timekeeper.trusted, lambda: self.settled))
        self._spawn(memory.trim_periodically(self.foreground))
        await asyncio.shield(self._failure)
        raise AssertionError("the future only ever fails")

    async def stop(self) -> None:
        """Write a checkpoint and leave the group, if the broker allows it within seconds."""
        self._stopping = True
        if self._following and not self._failure.done():
            self._following.cancel()
            tasks = self._tasks.begin_release(self._tasks.held)
            has_peers = self._assignment and self._assignment.standby
            await self._releaser.release(tasks, self._pass_on if has_peers else None)
        with suppress(Exception):
            async with asyncio.timeout(2):
                if not self._rebalancing:
                    with suppress(KafkaError):
                        await self._progress.commit()
                await self._app.group.leave()

    # Called by the app and its tables

    def on_rebalance(self) -> Claim:
        """A rebalance begins. Scoring goes on."""
        self._rebalancing, self._progressed_at = True, self._seconds()
        standbys = {n: warm for n, warm in self.standbys.items() if not self._stopping}
        self._claim = Claim(
            next(self._tokens),
            self._generation,
            self._tasks.numbers(releasing=False),
            self._tasks.numbers(releasing=True),
            frozenset(standbys),
            frozenset(number for number, warm in standbys.items() if warm),
            self._stopping,
        )
        return self._claim

    async def on_assigned(self, assignment: Assignment | None, generation: int) -> None:
        """With None, the broker gave back what an earlier process had. A standby may do better."""
        if assignment is None:
            return await self._app.group.rejoin()
        tasks, tables = self._tasks, self._app.state_tables
        wanted = {TP(table.source, n): table for table in tables for n in sorted(assignment.active)}
        # Before any restore, which must then find a checkpoint for each committed offset.
        await self._progress.on_assigned(assignment, list(wanted))
        self._rebalancing, self._progressed_at = False, self._seconds()
        if self._stopping or self._failure.done():
            return await self._rejoin_if_released()  # Fencing would only shut out the next owner.
        self._assignment, self._generation = assignment, generation
        self._failed_since_assigned = False
        self._timekeeper.uptime.rebalanced = self._timekeeper.clock.now_ms()
        if gone := [tp for tp, task in tasks.held.items() if not (tp in wanted or task.releasing)]:
            self._spawn(self._hand_over(tasks.begin_release(gone)))
        for tp, table in wanted.items():
            task = tasks.held.get(tp)
            if task is None or (task.failed and not task.releasing):
                found = self.topic_ids.get(tp.topic), self._progress.committed.get(tp, 0)
                tasks.open(table, Source(tp.topic, tp.partition, self.partition_count, *found))
            elif task.part:
                task.part.commit_soon()  # It learns at once if it was fenced meanwhile.
        restoring = [t.changelog for t in tasks.held.values() if not (t.part or t.releasing)]
        previews = {table.changelog_topic_name: table.preview for table in tables}
        self._replicas.keep([*restoring, *self._changelogs(sorted(assignment.standby))], previews)
        self._on_warm()
        self._announce()
        return await self._rejoin_if_released()

    def fetch_positions(self) -> dict[TP, int]:
        if self._loaded and not self._rebalancing:
            self._progressed_at = self._seconds()
        if not self._knows_the_time():
            return {}
        return {tp: part.position for tp, part in self._tasks.running().items() if not part.paused}

    async def apply(self, tp: TP, batch: RecordBatch) -> None:
        task = self._tasks.held.get(tp)
        if task and task.running and (part := task.part) and self._knows_the_time():
            with self.foreground:
                for _ in part.apply(batch):
                    await give_way()
                    if not task.running:
                        return
            self.lost[tp.topic] += part.lost
            part.lost = 0

    def fail(self, error: BaseException) -> None:
        self._tasks.halt()  # the state in memory may be half changed
        if not self._failure.done():
            self._failure.set_exception(error)

    # Partitions that come and go

    async def _hand_over(self, tasks: list[Task]) -> None:
        last = await self._releaser.release(tasks, self._pass_on)
        if not self._stopping:
            await self._pass_on(last)

    async def _pass_on(self, tasks: list[Task]) -> None:
        self._tasks.drop(tasks)
        if not self._stopping:
            self._announce()
        await self._rejoin()

    async def _rejoin_if_released(self) -> None:
        """A release may have ended during the rebalance, too late for the claim."""
        if self._claim.releasing - self._tasks.numbers(releasing=True):
            await self._rejoin()

    def _on_warm(self) -> None:
        if assignment := self._assignment:
            standbys = self.standbys
            self._warmed |= all(standbys.values()) and not assignment.coming
            due = assignment.coming - self._claim.warm
            if due and all(standbys[number] for number in due) and not self._stopping:
                self._spawn(self._rejoin())

    def _on_running(self, part: Partition) -> None:
        self._chores.note_takeover()
        self._ticker.hurry()
        self._timekeeper.on_restore(part.clock)
        self._announce()

    def _on_failed(self, error: Exception) -> None:
        if self._failed_since_assigned:
            return
        self._failed_since_assigned, self._progressed_at = True, self._seconds()
        failed_at = self._failed_at
        failed_at.append(self._seconds())
        if len(failed_at) == _MAX_FAILURES and failed_at[-1] - failed_at[0] < _FAILURES_SECONDS:
            raise error
        cause = type(error.__cause__ or error).__name__
        log.warning("A transaction failed (%s); reloading the state from Kafka.", cause)
        self._announced = None
        self._spawn(self._rejoin())  # The partition may be another worker's by now.

    async def _rejoin(self) -> None:
        await self._app.group.rejoin()

    def _announce(self) -> None:
        if (
            self._loaded
            and (whole := self.whole - self._tasks.numbers(releasing=True)) != self._announced
        ):
            self._announced, numbers = whole, ", ".join(map(str, sorted(whole)))
            log.info("Scoring partitions: %s (of %d).", numbers or "none", self.partition_count)

    def _changelogs(self, numbers: Iterable[int]) -> list[TP]:
        return [TP(t.changelog_topic_name, n) for n in numbers for t in self._app.state_tables]

    # Watermarks

    async def _poll_watermarks(self) -> None:
        reported_lost, restored = False, 0
        while True:
            await self._ticker.wait()
            with suppress(KafkaError, TimeoutError):
                await self._tick()
            if reported_lost == self._timekeeper.connected:
                reported_lost = not reported_lost
                if reported_lost:
                    log.warning("Lost touch with the broker; the clock stands still meanwhile.")
                else:
                    log.info("Back in touch with the broker.")
            before, restored = restored, self._replicas.offsets_read
            if reported_lost or restored != before:
                self._progressed_at = self._seconds()
            elif self._seconds() - self._progressed_at > _STUCK_SECONDS:
                raise Stuck(f"nothing was loaded or fetched for {_STUCK_SECONDS} s")

    def _knows_the_time(self) -> bool:
        """Nothing is scored or judged until a commit has confirmed a clock that is in doubt."""
        if not (trusted := self._timekeeper.trusted()):
            for part in self._tasks.running().values():
                part.commit_soon()
        return trusted

    async def _tick(self) -> None:
        parts = self._tasks.running()
        watermarks, ends = await self._watermarks.poll(parts, self._progress.of_all(parts))
        slices = Slices(self._seconds)
        for tp, part in parts.items():
            await slices.pause_if_due()  # Each may judge thousands of tenants.
            task = self._tasks.held.get(tp)
            if task and task.running and task.part is part and self._knows_the_time():
                part.observe(ends[tp], watermarks)

    async def _share_progress(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            if self._app.in_group and not self._stopping:
                await self._app.group.check()
            if (parts := set(self._tasks.running())) and not self._rebalancing:
                await self._progress.share(set(self._watermarks.sources) - parts)

    def _spawn(self, call: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def done(task: asyncio.Task[None]) -> None:
            self._background.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        task = asyncio.create_task(call)
        self._background.add(task)
        task.add_done_callback(done)
        return task
