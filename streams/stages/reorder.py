"""A buffer that puts back in time order what came by way of several partitions.

A sender writes in time order. So once the watermark has passed an item's arrival, all that is
older than that item has come too. This holds for an import of history as it does live.
"""

from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from msgspec import Struct, field, msgpack

from fleetpulse.scorers.model import NEVER
from fleetpulse.streams.stages.compression import compressed, decompressed


class _Timed(Protocol):
    time: int


T = TypeVar("T", bound=_Timed)

_BATCH_ITEMS = 128  # A batch that is released in part is packed again, so each is kept short.

_time = attrgetter("time")


class _Batch(Struct, array_like=True, gc=False):
    """Items in time order. They are compressed, since a busy worker holds many seconds of them."""

    due: int
    oldest: int
    newest: int
    packed: bytes

    @classmethod
    def of(cls, items: list[T], due: int) -> Self:
        return cls(due, items[0].time, items[-1].time, compressed(msgpack.encode(items)))


class ReorderBuffer(Struct, Generic[T], array_like=True):
    decoder: ClassVar["msgpack.Decoder[Any]"]
    """Of a list of items. A subclass gives it."""

    batches: list[_Batch] = field(default_factory=list)
    size: int = 0

    @property
    def due(self) -> int:
        return min((batch.due for batch in self.batches), default=NEVER)

    def add(self, items: list[T], due: int) -> None:
        """Hold them until the watermark reaches `due`, or passes a newer item's."""
        items = sorted(items, key=_time)
        for start in range(0, len(items), _BATCH_ITEMS):
            self.batches.append(_Batch.of(items[start : start + _BATCH_ITEMS], due))
        self.size += len(items)

    def release(self, watermark: int, order: Callable[[T], Any] = _time) -> list[T]:
        """All up to the newest item that is due. Ties in `order` keep the order of arrival."""
        newest = max((b.newest for b in self.batches if b.due <= watermark), default=-1)
        released: list[T] = []
        held = []
        for batch in self.batches:
            if batch.oldest > newest:
                held.append(batch)
                continue
            items = self.decoder.decode(decompressed(batch.packed))
            count = bisect_right(items, newest, key=_time)
            released += items[:count]
            if count < len(items):
                held.append(_Batch.of(items[count:], batch.due))
        self.batches = held
        self.size -= len(released)
        return sorted(released, key=order)

    def keep(self, wanted: Callable[[T], bool]) -> None:
        batches, self.batches, self.size = self.batches, [], 0
        for batch in batches:
            self.add([*filter(wanted, self.decoder.decode(decompressed(batch.packed)))], batch.due)

    def shed(self, limit: int, order: Callable[[T], Any] = _time) -> list[T]:
        """Past `limit`, the older half goes early: nothing is lost, but the order may be off."""
        if self.size <= limit:
            return []
        return self.release(sorted(b.due for b in self.batches)[len(self.batches) // 2], order)
