"""The partitions that this worker runs: how each is taken on, and how it is dropped.

A task is one partition of one stage. It fences the last owner, reads the changelog to its end,
and commits until it is released. A rebalance touches only the tasks that come or go.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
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
from fleetpulse.streams.engine.turns import until
from fleetpulse.streams.engine.writer import Writer

_FENCE_SECONDS = 45
_READERS_SECONDS, _FREED_AT_ONCE, _FREE_SECONDS = 5, 100, 0.02
_TURN_SECONDS = 5
_REST_SECONDS = 0.001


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

    def halt(self) -> None:
        self.running = False
        if self.run:
            self.run.cancel()


@dataclass(frozen=True)
class Host:
    """What tasks need of the engine."""

    options: dict[str, Any]
    settings: Settings
    timekeeper: Timekeeper
    replicas: Replicas
    arrivals: Arrivals
    ask_for_steps: Callable[[], None]
    spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]
    end_offsets: Callable[[Iterable[TP]], Awaitable[dict[TP, int]]]
    on_running: Callable[[Partition], None]
    on_failed: Callable[[Exception], None]


class Tasks:
    def __init__(self, host: Host) -> None:
        self.held: dict[TP, Task] = {}
        self.partitions: dict[TP, Partition] = {}
        """By input. One that has failed stays here to be read, until it is restored again."""
        self._host = host
        self._decoding, self._rested_at = asyncio.Lock(), 0.0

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

    def begin_release(self, tps: Iterable[TP]) -> list[Task]:
        tasks = [self.held[tp] for tp in tps]
        for task in tasks:
            task.releasing = True
            if not task.running:
                task.halt()
        return tasks

    def drop(self, tasks: list[Task]) -> None:
        for tp in [tp for tp, task in self.held.items() if task in tasks]:
            self._host.spawn(self.held.pop(tp).writer.close())
            if part := self.partitions.pop(tp, None):
                self._host.spawn(_free(part.close()))

    def halt(self) -> None:
        for task in self.held.values():
            task.halt()

    async def _run(self, tp: TP, task: Task) -> None:
        host = self._host
        async with asyncio.timeout(_FENCE_SECONDS):
            await task.writer.fence()
        # Only now is the changelog's end final.
        ends = await host.end_offsets([task.changelog, tp])
        await host.replicas.read_to(task.changelog, ends[task.changelog])
        part = task.part = await self._decode(tp, task, ends[tp])
        if task.cold:  # State that cannot be used stays untouched, and so does the rest.
            await until(lambda: all(t.part or t.releasing for t in self.held.values() if t.cold))
        task.running = True
        host.on_running(part)
        try:
            await part.run(task.writer, host.ask_for_steps)
        except (KafkaError, TimeoutError) as error:
            # Memory is now ahead of Kafka by an unknown amount, so it must be restored.
            task.running, task.failed = False, True
            if not task.releasing:
                host.on_failed(error)

    async def _decode(self, tp: TP, task: Task, end: int) -> Partition:
        """One at a time, so that the partitions which are running wait for one at most."""
        host, seconds = self._host, self._host.timekeeper.clock.seconds
        if deferred := task.table.deferred and not task.cold:
            await until(self._others_caught_up, _TURN_SECONDS)
        async with self._decoding:
            await asyncio.sleep(max(self._rested_at - seconds() if deferred else 0, _REST_SECONDS))
            began = seconds()
            if stale := self.partitions.pop(tp, None):
                host.spawn(_free(stale.close()))
            replica = host.replicas.held.pop(task.changelog)
            found = task.source, replica, host.arrivals.backlog(tp, end)
            part = Partition(task.table, *found, host.timekeeper, host.settings)
            self.partitions[tp] = part
            # As long again, in which the transactions that it held up can end.
            self._rested_at = 2 * seconds() - began
        return part

    def _others_caught_up(self) -> bool:
        others = (task for task in self.held.values() if not task.table.deferred)
        return all(task.part and task.part.caught_up for task in others)


async def _free(values: list[Any]) -> None:
    """A few at a time, once readers have let go. All at once, it would stall the worker."""
    await asyncio.sleep(_READERS_SECONDS)
    while values:
        del values[-_FREED_AT_ONCE:]
        await asyncio.sleep(_FREE_SECONDS)
