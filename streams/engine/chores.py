"""The long work of all partitions: a mass of deadlines, flushes, checkpoints and tidying.

It is done one step at a time, between batches. If each partition took its own steps, every turn
of the event loop would hold several, and each round trip to Kafka takes dozens of turns.
"""

import asyncio
from collections.abc import Callable, Mapping
from math import inf
from typing import NoReturn

from faust.types import TP

from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.engine.turns import Foreground, until_set

_GAP_SECONDS = 0.001  # after a step, for the replies that have come
_PATIENCE_SECONDS = 0.025  # so under a backlog they get a quarter of the time
_TAKEOVER_SECONDS = 4  # in which a partition's backlog comes first
_TIDY_SECONDS, _BUSY_TIDY_SECONDS, _IDLE_SECONDS = 0.02, 0.2, 0.4


class Chores:
    def __init__(
        self,
        running: Callable[[], Mapping[TP, Partition]],
        foreground: Foreground,
        seconds: Callable[[], float],
    ) -> None:
        self._running, self._foreground, self._seconds = running, foreground, seconds
        self._wanted, self._taken_over_at = asyncio.Event(), -inf
        self._tidy_at, self._entered, self._turn = 0.0, 0, 0

    def wake(self) -> None:
        self._wanted.set()

    def note_takeover(self) -> None:
        self._taken_over_at = self._seconds()

    async def run(
        self, knows_the_time: Callable[[], bool], settled: Callable[[], bool]
    ) -> NoReturn:
        while True:
            self._wanted.clear()
            if self._step(knows_the_time(), settled()):
                await asyncio.sleep(_GAP_SECONDS)
                await self._foreground.pause(_PATIENCE_SECONDS)
            else:
                await until_set(self._wanted, max(self._tidy_at - self._seconds(), _GAP_SECONDS))

    def _step(self, knows_the_time: bool, settled: bool) -> bool:
        """Return whether there was anything to do."""
        parts, now = list(self._running().values()), self._seconds()
        self._turn = (self._turn + 1) % (len(parts) or 1)
        in_turn = parts[self._turn :] + parts[: self._turn]
        worked = knows_the_time and any(part.resume() for part in in_turn)
        if now - self._taken_over_at > _TAKEOVER_SECONDS or all(part.caught_up for part in parts):
            worked |= any(part.step() for part in in_turn)
        if now >= self._tidy_at:
            tidied = settled and knows_the_time and any(part.tidy() for part in in_turn)
            before, self._entered = self._entered, self._foreground.entered
            rest = _TIDY_SECONDS if before == self._entered else _BUSY_TIDY_SECONDS
            self._tidy_at = now + (rest if tidied else _IDLE_SECONDS)
        return worked
