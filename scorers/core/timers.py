"""Who is to be woken when."""

import heapq
from collections.abc import Iterator
from typing import Generic, TypeVar

from fleetpulse.scorers.model import NEVER

Key = TypeVar("Key")


class Timers(Generic[Key]):
    """At most one live timer a key, which only ever moves earlier.

    Most actions push a deadline back, and that costs nothing here: the timer goes off early,
    and its owner sets the next. Keys must be comparable; they break ties.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[int, Key]] = []
        self._times: dict[Key, int] = {}

    def set(self, key: Key, time: int) -> None:
        if time < self._times.get(key, NEVER):
            self._times[key] = time
            heapq.heappush(self._heap, (time, key))
            if len(self._heap) > 2 * len(self._times) + 64:
                self._heap[:] = sorted((at, key) for key, at in self._times.items())

    def discard(self, key: Key) -> None:
        self._times.pop(key, None)

    def pop(self, until: int) -> Iterator[tuple[int, Key]]:
        """Yield the timers due by `until` in order, including those that are set meanwhile."""
        while self._heap and self._heap[0][0] <= until:
            time, key = heapq.heappop(self._heap)
            if self._times.get(key) == time:
                del self._times[key]
                yield time, key
