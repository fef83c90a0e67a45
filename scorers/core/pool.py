"""A set of hashes that are forgotten by age, kept small in memory and cheap to store.

Each is an entry of eight bytes: one for the epoch in which it arrived, then seven of the hash.
They are stored in pages that are written once; only the page that is still filling is stored
again and again.
"""

from array import array
from codecs import utf_16_le_decode
from collections.abc import Iterable
from itertools import chain, count, filterfalse

from msgspec import Struct, field

from fleetpulse.scorers.core.retry_clock import RetryClock

ENTRY = 8
EPOCHS = _MAX_BUCKETS = 256  # what one byte tells apart

_BUCKET_IDS = 160
_UNSPREAD_IDS = 1280  # more than the recent ones ever are
_STAMPS = bytes(range(EPOCHS)) * 2
_SEVEN_BITS = bytes(range(128)) * 2


class StoredPool(Struct, array_like=True, omit_defaults=True, gc=False):
    """All of a pool but its full pages."""

    epoch: int = 0
    filling: bytes = b""
    pages: dict[int, int] = field(default_factory=dict)
    """The epoch in which each was filled, by slot, oldest first."""
    clock: RetryClock | None = None
    burst: "StoredPool | None" = None
    """Only the pool of recent ids has these two."""


class Pool:
    """A set of hashes, each of which is forgotten more than `lifetime` epochs after it came.

    A bucket is a run of entries, oldest first. A small pool has one, and its `tags` spare most
    searches of it. In a large one, a hash's first byte picks a short bucket. Either way is nearly
    as quick as a `set`, in a tenth of the memory.
    """

    __slots__ = ("buckets", "epoch", "filling", "lifetime", "mask", "pages", "stamp", "unsaved")

    def __init__(self, lifetime: int, stored: StoredPool, pages: Iterable[bytes]) -> None:
        self.lifetime, self.epoch = lifetime, stored.epoch
        self.pages = array("I", [*chain(*stored.pages.items())])
        """Slot, epoch, slot, epoch: a fifth of the memory of a dict."""
        self.filling = bytearray(stored.filling)
        self.unsaved: dict[int, bytes | None] = {}
        self.buckets, self.mask = [bytearray().join((*pages, stored.filling))], 0
        self._spread()
        self.move_to(stored.epoch)

    def __len__(self) -> int:
        return sum(map(len, self.buckets)) // ENTRY

    def holds(self, hashed: bytes | bytearray) -> bool:
        return self.buckets[hashed[0] & self.mask].rfind(hashed) >= 0

    def tags(self) -> str:
        """A large pool has none."""
        return "" if self.mask else tags_of(self.buckets[0])

    def add(self, entries: bytearray, stamp: bytes) -> None:
        """Their first bytes are overwritten with `stamp`."""
        entries[::ENTRY] = stamp * (len(entries) // ENTRY)
        self.filling += entries
        if self.mask:
            for at in range(0, len(entries), ENTRY):
                self.buckets[entries[at + 1] & self.mask] += entries[at : at + ENTRY]
        else:
            self.buckets[0] += entries

    def move_to(self, epoch: int) -> None:
        pages = self.pages
        while pages and epoch - pages[1] > self.lifetime:
            self.unsaved[pages[0]] = None
            del pages[:2]
        dead = _dead_stamps(epoch - self.lifetime, self.epoch)
        for entries in (*self.buckets, self.filling):
            del entries[: _first_alive(entries, dead)]
        self.epoch, self.stamp = epoch, bytes([epoch % EPOCHS])

    def oldest(self) -> bytes:
        """The entries that the next epoch forgets."""
        dead = _dead_stamps(self.epoch + 1 - self.lifetime, self.epoch)
        return b"".join([bucket[: _first_alive(bucket, dead)] for bucket in self.buckets])

    def turn_page(self) -> None:
        # Slots are used again, so that the changelog compacts to the pages that are alive.
        taken = set(self.pages[::2])
        slot = next(filterfalse(taken.__contains__, count()))
        self.pages.extend((slot, self.epoch))
        self.unsaved[slot] = bytes(self.filling)
        self.filling.clear()
        self._spread()

    def shrink(self) -> None:
        """Give up the room that was kept for growing."""
        self.buckets, self.filling = [each.copy() for each in self.buckets], self.filling.copy()

    def stored(self) -> StoredPool:
        pages = dict(zip(self.pages[::2], self.pages[1::2], strict=True))
        return StoredPool(self.epoch, bytes(self.filling), pages)

    def _spread(self) -> None:
        """Over more buckets, if it needs them. Each comes from one before, so its order stays."""
        if len(self.buckets) >= _buckets_for(len(self)):
            return
        entries = b"".join(self.buckets)
        buckets: list[list[int]] = [[] for _ in range(_buckets_for(len(entries) // ENTRY))]
        mask = self.mask = len(buckets) - 1
        for first, entry in zip(entries[1::ENTRY], array("Q", entries), strict=True):
            buckets[first & mask].append(entry)
        self.buckets = [bytearray(array("Q", each)) for each in buckets]


def tags_of(entries: bytearray) -> str:
    """For each, the character that the first 15 bits of its hash make."""
    units = bytearray(2 * len(entries) // ENTRY)
    units[::2], units[1::2] = entries[1::ENTRY], entries[2::ENTRY].translate(_SEVEN_BITS)
    return utf_16_le_decode(units)[0]


def _buckets_for(ids: int) -> int:
    return min(1 << (ids // _BUCKET_IDS).bit_length(), _MAX_BUCKETS) if ids > _UNSPREAD_IDS else 1


def _dead_stamps(first: int, last: int) -> bytes:
    """The stamps of all epochs but those from `first` to `last`."""
    start = (last + 1) % EPOCHS
    return _STAMPS[start : start + EPOCHS - max(0, last + 1 - first)]


def _first_alive(entries: bytearray, dead: bytes) -> int:
    return len(entries) - ENTRY * len(entries[::ENTRY].lstrip(dead))
