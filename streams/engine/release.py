"""How partitions are given up, so that their transitions wait as little as can be.

Most of their state is written while they are still scored. Large ones then go one at a time: the
last transaction and the next owner's start both grow with the state that moves at once.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import accumulate

from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.engine.tasks import Task
from fleetpulse.streams.engine.ticker import Ticker
from fleetpulse.streams.engine.timekeeper import Timekeeper
from fleetpulse.streams.engine.turns import until

_CHECKPOINTS, _CHECKPOINT_SECONDS, _CATCH_UP_SECONDS = 3, 15, 2
_VALUES_AT_ONCE = 15_000
_STAGGER_SECONDS, _PAUSE_SECONDS = 10, 0.5
_LEAD_SECONDS, _WATERMARK_SECONDS, _FINISH_SECONDS = 1, 0.5, 5

PassOn = Callable[[list[Task]], Awaitable[None]]


class Releaser:
    def __init__(self, timekeeper: Timekeeper, ticker: Ticker) -> None:
        self._timekeeper, self._clock, self._ticker = timekeeper, timekeeper.clock, ticker

    async def release(self, tasks: list[Task], pass_on: PassOn | None) -> list[Task]:
        """Store their state, unless that cannot be done, and halt them. Return the last to go.

        The earlier ones are given to `pass_on`. Without that, all go at once.
        """
        await self._checkpoint(tasks, _CHECKPOINT_SECONDS)
        ends_at = self._clock.seconds() + _STAGGER_SECONDS
        while pass_on and self._timekeeper.connected and self._clock.seconds() < ends_at:
            first, rest = _split(tasks)
            if not rest:
                break
            await self._finish(first)
            await pass_on(first)
            await asyncio.sleep(_PAUSE_SECONDS)
            await self._checkpoint(tasks := rest, _CATCH_UP_SECONDS)
        await self._finish(tasks)
        return tasks

    async def _checkpoint(self, tasks: list[Task], seconds: float) -> None:
        def written() -> bool:
            return not (self._timekeeper.connected and any(p.checkpointing for p in _parts(tasks)))

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for _ in range(_CHECKPOINTS):
                    if any([part.checkpoint_soon() for part in _parts(tasks)]):  # noqa: C419
                        await until(written)

    async def _finish(self, tasks: list[Task]) -> None:
        # A deferred table's last transaction may be long, and the others can go on meanwhile.
        await _commit_last([task for task in tasks if task.table.deferred], _LEAD_SECONDS)
        # Deadlines fire up to the last moment, or they would wait for a tick and the hand-over.
        self._ticker.hurry()
        now = self._clock.now_ms()
        await until(
            lambda: all(p.clock >= now or p.paused for p in _parts(tasks)), _WATERMARK_SECONDS
        )
        await _commit_last(tasks, _FINISH_SECONDS)
        for task in tasks:
            task.halt()


def _parts(tasks: list[Task]) -> list[Partition]:
    return [task.part for task in tasks if task.running and task.part]


def _split(tasks: list[Task]) -> tuple[list[Task], list[Task]]:
    """The smallest partitions that may go together, with all their stages; and the rest."""
    sizes = dict.fromkeys(sorted(task.source.partition for task in tasks), 0)
    for part in _parts(tasks):
        sizes[part.number] += part.size
    numbers = sorted(sizes, key=sizes.__getitem__)
    fitting = sum(total <= _VALUES_AT_ONCE for total in accumulate(sizes[n] for n in numbers))
    first = numbers[: max(1, fitting)]
    return (
        [task for task in tasks if task.source.partition in first],
        [task for task in tasks if task.source.partition not in first],
    )


async def _commit_last(tasks: list[Task], seconds: float) -> None:
    for part in _parts(tasks):
        part.finish()
    if runs := [task.run for task in tasks if task.run]:
        await asyncio.wait(runs, timeout=seconds)
