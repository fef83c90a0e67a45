"""The partitions that this worker runs: how each is taken on, and how it is given up.

A task is one partition of one stage. It fences the last owner, reads the changelog to its end,
and commits until it is released. A rebalance touches only the tasks that come or go.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiokafka.errors import KafkaError
from faust.types import TP

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.arrivals import Arrivals
from fleetpulse.streams.engine.checkpoint import Source
from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.engine.replicas import Replicas
from fleetpulse.streams.engine.table import StateTable
from fleetpulse.streams.engine.timekeeper import Timekeeper
from fleetpulse.streams.engine.writer import Writer

FINISH_SECONDS, _LEAD_SECONDS, _FRESH_SECONDS = 5, 1, 0.5
_FENCE_SECONDS = 45
_CHECKPOINTS, _CHECKPOINT_SECONDS = 3, 15  # before a release, while the partitions are still scored
_READERS_SECONDS, _FREED_AT_ONCE = 5, 100
_TURN_SECONDS = 5
_REST_SECONDS = 0.4  # in which the transactions that the last one held up can end
_POLL_SECONDS = 0.02


@dataclass(eq=False)
class Task:
    table: StateTable
    source: Source
    writer: Writer
    cold: bool
    """It had no standby to start from."""
    run: asyncio.Task[None] | None = None
    part: Partition | None = None
    running: bool = False
    failed: bool = False
    releasing: bool = False

    @property
    def changelog(self) -> TP:
        return TP(self.table.changelog_topic_name, self.source.partition)


@dataclass(frozen=True)
class Host:
    """What tasks need of the engine."""

    options: dict[str, Any]
    settings: Settings
    timekeeper: Timekeeper
    replicas: Replicas
    arrivals: Arrivals
    ask_for_steps: Callable[[], None]
    ask_for_watermarks: Callable[[], None]
    spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]
    end_offset: Callable[[TP], Awaitable[int]]
    on_running: Callable[[Partition], None]
    on_failed: Callable[[Exception], None]


class Tasks:
    def __init__(self, host: Host) -> None:
        self.held: dict[TP, Task] = {}
        self.partitions: dict[TP, Partition] = {}
        """By input. One that has failed stays here to be read, until it is restored again."""
        self._host = host
        self._decoding = asyncio.Lock()

    def running(self) -> dict[TP, Partition]:
        return {tp: task.part for tp, task in self.held.items() if task.running and task.part}

    def numbers(self, releasing: bool) -> frozenset[int]:
        return frozenset(tp.partition for tp, t in self.held.items() if t.releasing == releasing)

    def open(self, table: StateTable, source: Source) -> None:
        host, tp = self._host, TP(source.topic, source.partition)
        if failed := self.held.get(tp):
            host.spawn(failed.writer.close())
        changelog = TP(table.changelog_topic_name, source.partition)
        writer = Writer(host.options, *changelog)
        task = self.held[tp] = Task(table, source, writer, not host.replicas.is_warm(changelog))
        task.run = host.spawn(self._run(tp, task))

    def release(self, tps: Iterable[TP]) -> Coroutine[Any, Any, None]:
        """Await the result, which ends once their state is stored, or cannot be."""
        tasks = [self.held[tp] for tp in tps]
        for task in tasks:
            task.releasing = True
            if not task.running:
                self._halt(task)
        return self._finish(tasks)

    def drop(self, tps: Iterable[TP]) -> None:
        for tp in tps:
            self._host.spawn(self.held.pop(tp).writer.close())
            if part := self.partitions.pop(tp, None):
                self._host.spawn(_free(part.close()))

    def halt(self) -> None:
        for task in self.held.values():
            self._halt(task)

    def _halt(self, task: Task) -> None:
        task.running = False
        if task.run:
            task.run.cancel()

    async def _finish(self, tasks: list[Task]) -> None:
        # Most of the state is written first, so that the last transaction is a short one.
        def parts() -> list[Partition]:
            return [task.part for task in tasks if task.running and task.part]

        def written() -> bool:
            return not (timekeeper.connected and any(part.checkpointing for part in parts()))

        timekeeper = self._host.timekeeper
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHECKPOINT_SECONDS):
                for _ in range(_CHECKPOINTS):
                    if any([part.checkpoint_soon() for part in parts()]):  # noqa: C419
                        await self._until(written)
        # A deferred table's last transaction may be long, and the others can go on meanwhile.
        await self._commit_last([task for task in tasks if task.table.deferred], _LEAD_SECONDS)
        # Deadlines fire up to the last moment, or they would wait for a tick and the hand-over.
        self._host.ask_for_watermarks()
        now = timekeeper.clock.now_ms()
        await self._until(lambda: all(p.clock >= now or p.paused for p in parts()), _FRESH_SECONDS)
        await self._commit_last(tasks, FINISH_SECONDS)
        for task in tasks:
            self._halt(task)

    async def _commit_last(self, tasks: list[Task], seconds: float) -> None:
        for task in tasks:
            if task.running and task.part:
                task.part.finish()
        if runs := [task.run for task in tasks if task.run]:
            await asyncio.wait(runs, timeout=seconds)

    async def _run(self, tp: TP, task: Task) -> None:
        host = self._host
        async with asyncio.timeout(_FENCE_SECONDS):
            await task.writer.fence()
        # Only now is the changelog's end final.
        await host.replicas.read_to(task.changelog, await host.end_offset(task.changelog))
        part = task.part = await self._decode(tp, task)
        if task.cold:  # State that cannot be used stays untouched, and so does the rest.
            await self._until(
                lambda: all(t.part or t.releasing for t in self.held.values() if t.cold)
            )
        task.running = True
        host.on_running(part)
        try:
            await part.run(task.writer, host.ask_for_steps)
        except (KafkaError, TimeoutError) as error:
            # Memory is now ahead of Kafka by an unknown amount, so it must be restored.
            task.running, task.failed = False, True
            if not task.releasing:
                host.on_failed(error)

    async def _decode(self, tp: TP, task: Task) -> Partition:
        """One at a time, so that the partitions which are running wait for one at most."""
        host = self._host
        if deferred := task.table.deferred and not task.cold:
            await self._until(self._others_caught_up, _TURN_SECONDS)
        async with self._decoding:
            await asyncio.sleep(_REST_SECONDS if deferred else 0.001)
            if stale := self.partitions.pop(tp, None):
                host.spawn(_free(stale.close()))
            replica = host.replicas.held.pop(task.changelog)
            found = task.source, replica, host.arrivals.backlog(tp)
            part = Partition(task.table, *found, host.timekeeper, host.settings)
            self.partitions[tp] = part
        return part

    def _others_caught_up(self) -> bool:
        others = (task for task in self.held.values() if not task.table.deferred)
        return all(task.part and task.part.caught_up for task in others)

    async def _until(self, done: Callable[[], bool], seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not done():
                    await asyncio.sleep(_POLL_SECONDS)


async def _free(values: list[Any]) -> None:
    """A few at a time, once readers have let go. All at once, it would stall the worker."""
    await asyncio.sleep(_READERS_SECONDS)
    while values:
        del values[-_FREED_AT_ONCE:]
        await asyncio.sleep(_POLL_SECONDS)
