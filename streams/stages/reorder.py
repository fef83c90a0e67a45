"""A buffer that puts back in time order what came by way of several partitions.

A sender writes in time order. So once the watermark has passed an item's arrival, all that is
older than that item has come too. This holds for an import of history as it does live.
"""

from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct, field

from fleetpulse.scorers.model import NEVER


class _Timed(Protocol):
    time: int


T = TypeVar("T", bound=_Timed)

_time = attrgetter("time")


class _Batch(Struct, Generic[T], array_like=True):
    due: int
    items: list[T]
    """In time order, and never empty."""


class ReorderBuffer(Struct, Generic[T], array_like=True):
    batches: list[_Batch[T]] = field(default_factory=list)
    size: int = 0

    @property
    def due(self) -> int:
        return min((batch.due for batch in self.batches), default=NEVER)

    def add(self, items: list[T], due: int) -> None:
        """Hold them until the watermark reaches `due`, or passes a newer item's."""
        if items:
            self.batches.append(_Batch(due, sorted(items, key=_time)))
            self.size += len(items)

    def release(self, watermark: int, order: Callable[[T], Any] = _time) -> list[T]:
        """All up to the newest item that is due. Ties in `order` keep the order of arrival."""
        newest = max((b.items[-1].time for b in self.batches if b.due <= watermark), default=-1)
        released: list[T] = []
        for batch in self.batches:
            if count := bisect_right(batch.items, newest, key=_time):
                released += batch.items[:count]
                del batch.items[:count]
        self.batches = [batch for batch in self.batches if batch.items]
        self.size -= len(released)
        return sorted(released, key=order)

    def shed(self, limit: int, order: Callable[[T], Any] = _time) -> list[T]:
        """Past `limit`, the older half goes early: nothing is lost, but the order may be off."""
        if self.size <= limit:
            return []
        return self.release(sorted(b.due for b in self.batches)[len(self.batches) // 2], order)
