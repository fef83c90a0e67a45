"""Long loops on the event loop, cut into slices between which the stream runs."""

import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from math import inf
from typing import TypeVar

from fleetpulse.streams.engine.turns import give_way

T = TypeVar("T")

_SLICE_SECONDS = 0.01
_CHUNK_ITEMS = 1000


class Slices:
    """Lets the stream run every few milliseconds, during something long."""

    def __init__(self, seconds: Callable[[], float] = time.monotonic) -> None:
        self._seconds, self._pause_at = seconds, seconds() + _SLICE_SECONDS

    async def pause_if_due(self) -> None:
        if self._seconds() >= self._pause_at:
            await give_way()
            self._pause_at = self._seconds() + _SLICE_SECONDS


async def in_slices(items: Iterable[T]) -> AsyncIterator[T]:
    slices = Slices()
    for item in items:
        yield item
        await slices.pause_if_due()


async def run_in_slices(steps: Iterable[None], seconds: float = inf) -> None:
    """To their end, or for so long."""
    until = time.monotonic() + seconds
    async for _ in in_slices(steps):
        if time.monotonic() > until:
            return


def in_chunks(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    """The same, for work that costs less an item than a look at the clock does."""
    return in_slices(items[n : n + _CHUNK_ITEMS] for n in range(0, len(items), _CHUNK_ITEMS))
