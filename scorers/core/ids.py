"""Remembers the ids of an agent's or a tenant's actions, so that a repeat can be dropped.

Ids are most of the state, so each is kept as an entry of eight bytes: one for the epoch in which
it arrived, then seven of its hash. They are stored in pages that are written once; only the page
that is still filling is stored again and again.
"""

from array import array
from collections.abc import Container, Iterable, Iterator
from itertools import chain, count

from msgspec import Struct, field
from xxhash import xxh3_64_digest

RECENT_IDS = 1024
DISPATCH_DAYS = 90

_ENTRY = 8
_PAGE_IDS = 64
_PAGE_BYTES = _PAGE_IDS * _ENTRY
_BUCKET_IDS = 160
_EPOCHS = _MAX_BUCKETS = 256  # what one byte tells apart

Page = tuple[str, bytes | None]
"""A page's name and content; None once it has expired."""


class StoredPool(Struct, array_like=True, gc=False):
    """All of a pool but its full pages."""

    epoch: int = 0
    filling: bytes = b""
    pages: dict[int, int] = field(default_factory=dict)
    """The epoch in which each was filled, by slot, oldest first."""


class _Pool:
    """A set of hashes, each of which is forgotten more than `lifetime` epochs after it came.

    A hash's first byte picks its bucket, which is a run of entries, oldest first. A search of
    those few bytes is nearly as quick as a `set`, in a tenth of the memory.
    """

    __slots__ = ("buckets", "epoch", "filling", "lifetime", "mask", "pages", "stamp", "unsaved")

    def __init__(self, lifetime: int, stored: StoredPool, pages: Iterable[bytes]) -> None:
        self.lifetime, self.epoch = lifetime, stored.epoch
        self.pages = array("I", [*chain(*stored.pages.items())])
        """Slot, epoch, slot, epoch: a fifth of the memory of a dict."""
        self.filling = bytearray(stored.filling)
        self.buckets: list[bytes] = []
        self.unsaved: dict[int, bytes | None] = {}
        self._spread(b"".join((*pages, stored.filling)))
        self.move_to(stored.epoch)

    def __len__(self) -> int:
        return sum(map(len, self.buckets)) // _ENTRY

    def move_to(self, epoch: int) -> None:
        pages = self.pages
        while pages and epoch - pages[1] > self.lifetime:
            self.unsaved[pages[0]] = None
            del pages[:2]
        alive = {each % _EPOCHS for each in range(epoch - self.lifetime, self.epoch + 1)}
        self.buckets = [bucket[_first_alive(bucket, alive) :] for bucket in self.buckets]
        del self.filling[: _first_alive(self.filling, alive)]
        self.epoch, self.stamp = epoch, bytes([epoch % _EPOCHS])

    def turn_page(self) -> None:
        # Slots are used again, so that the changelog compacts to the pages that are alive.
        taken = set(self.pages[::2])
        slot = next(slot for slot in count() if slot not in taken)
        self.pages.extend((slot, self.epoch))
        self.unsaved[slot] = bytes(self.filling)
        self.filling.clear()
        if len(self.buckets) < _buckets_for(len(self)):
            self._spread(b"".join(self.buckets))

    def stored(self) -> StoredPool:
        pages = dict(zip(self.pages[::2], self.pages[1::2], strict=True))
        return StoredPool(self.epoch, bytes(self.filling), pages)

    def _spread(self, entries: bytes) -> None:
        """Each bucket comes from one bucket before, so its order stays."""
        buckets: list[list[bytes]] = [[] for _ in range(_buckets_for(len(entries) // _ENTRY))]
        mask = self.mask = len(buckets) - 1
        for at in range(0, len(entries), _ENTRY):
            buckets[entries[at + 1] & mask].append(entries[at : at + _ENTRY])
        self.buckets = list(map(b"".join, buckets))


def _buckets_for(ids: int) -> int:
    return min(1 << (ids // _BUCKET_IDS).bit_length(), _MAX_BUCKETS)


def _first_alive(entries: bytes | bytearray, alive: Container[int]) -> int:
    for at in range(0, len(entries), _ENTRY):
        if entries[at] in alive:
            return at
    return len(entries)


class IdMemory:
    """The last `RECENT_IDS` ids or more, and those of dispatches for `DISPATCH_DAYS`."""

    __slots__ = ("_dispatches", "_recent", "dispatch_count")

    def __init__(
        self,
        stored: tuple[StoredPool, StoredPool] | None = None,
        pages: dict[str, bytes] | None = None,
    ) -> None:
        recent, dispatches = stored or (StoredPool(), StoredPool())
        held = pages or {}
        # An epoch is a page of ids for the one, and a day for the other.
        self._recent = _Pool(RECENT_IDS // _PAGE_IDS, recent, (held[f"r{s}"] for s in recent.pages))
        self._dispatches = _Pool(
            DISPATCH_DAYS, dispatches, (held[f"d{s}"] for s in dispatches.pages)
        )
        self.dispatch_count = len(self._dispatches)

    def admit(self, action_id: str, today: int, lasting: bool) -> bool:
        """Remember an id, for days if `lasting`. Return False if it is a repeat."""
        recent, dispatches = self._recent, self._dispatches
        if today > dispatches.epoch:
            dispatches.move_to(today)
            self.dispatch_count = len(dispatches)

        hashed = xxh3_64_digest(action_id.encode())[6::-1]  # stored ids fix these bytes
        first = hashed[0]
        if (
            recent.buckets[first & recent.mask].rfind(hashed) >= 0
            or dispatches.buckets[first & dispatches.mask].rfind(hashed) >= 0
        ):
            return False

        pool = dispatches if lasting else recent
        entry = pool.stamp + hashed
        pool.buckets[first & pool.mask] += entry
        pool.filling += entry
        self.dispatch_count += lasting
        if len(pool.filling) >= _PAGE_BYTES:  # format 1 had longer pages
            pool.turn_page()
            if not lasting:
                pool.move_to(pool.epoch + 1)
        return True

    def stored(self) -> tuple[StoredPool, StoredPool]:
        return self._recent.stored(), self._dispatches.stored()

    def changed_pages(self) -> Iterator[Page]:
        """The pages that filled or expired since the last call."""
        for letter, pool in (("r", self._recent), ("d", self._dispatches)):
            unsaved, pool.unsaved = pool.unsaved, {}
            yield from ((f"{letter}{slot}", page) for slot, page in unsaved.items())
