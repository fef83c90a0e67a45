"""Remembers the ids of an agent's or a tenant's actions, so that a repeat can be dropped.

Ids are most of the state, so each is kept as eight bytes: 56 bits of its hash, and 8 of the
epoch in which it arrived. They are stored in pages that are written once; only the page that is
still filling is stored again and again.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain, count

from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

RECENT_IDS = 1024
DISPATCH_DAYS = 90

_PAGE_IDS = 128
_EPOCH_MASK = 0xFF
_HASH_MASK = 2**64 - 1 - _EPOCH_MASK

Page = tuple[str, bytes | None]
"""A page's name and content; None once it has expired."""


class StoredPool(Struct, array_like=True, gc=False):
    """All of a pool but its full pages."""

    epoch: int = 0
    filling: bytes = b""
    pages: dict[int, int] = field(default_factory=dict)
    """The epoch in which each was filled, by slot."""


class _Pool:
    """A set of hashes, each of which is forgotten more than `lifetime` epochs after it came."""

    __slots__ = ("entries", "epoch", "filling", "lifetime", "pages", "unsaved")

    def __init__(self, lifetime: int, stored: StoredPool, pages: Iterable[bytes]) -> None:
        self.lifetime, self.epoch, self.pages = lifetime, stored.epoch, stored.pages
        self.filling = array("Q", stored.filling)
        self.entries = array("Q", sorted(array("Q", b"".join(chain(pages, [stored.filling])))))
        self.unsaved: dict[int, bytes | None] = {}

    def forget_before(self, epoch: int) -> None:
        """Move on to `epoch`."""
        oldest_age = self.lifetime - (epoch - self.epoch)
        expired = [slot for slot, filled in self.pages.items() if epoch - filled > self.lifetime]
        for slot in expired:
            del self.pages[slot]
            self.unsaved[slot] = None
        now = self.epoch
        self.entries, self.filling = (
            array("Q", [entry for entry in held if (now - entry) & _EPOCH_MASK <= oldest_age])
            for held in (self.entries, self.filling)
        )
        self.epoch = epoch

    def add(self, hashed: int, place: int) -> bool:
        """Add a hash at its place in the order. Return whether that filled a page."""
        entry = hashed | self.epoch & _EPOCH_MASK
        self.entries.insert(place, entry)
        self.filling.append(entry)
        if len(self.filling) < _PAGE_IDS:
            return False
        # Slots are used again, so that the changelog compacts to the pages that are alive.
        slot = next(slot for slot in count() if slot not in self.pages)
        self.pages[slot], self.unsaved[slot] = self.epoch, self.filling.tobytes()
        del self.filling[:]
        return True


class IdMemory:
    """The last `RECENT_IDS` ids or more, and those of dispatches for `DISPATCH_DAYS`."""

    __slots__ = ("_dispatches", "_recent")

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

    @property
    def dispatch_count(self) -> int:
        return len(self._dispatches.entries)

    def admit(self, action_id: str, today: int, lasting: bool) -> bool:
        """Remember an id, for days if `lasting`. Return False if it is a repeat."""
        hashed = xxh3_64_intdigest(action_id.encode()) & _HASH_MASK
        recent, dispatches = self._recent, self._dispatches
        if today > dispatches.epoch:
            dispatches.forget_before(today)

        entries = recent.entries
        recent_place = place = bisect_left(entries, hashed)
        if place < len(entries) and entries[place] - hashed <= _EPOCH_MASK:
            return False
        entries = dispatches.entries
        place = bisect_left(entries, hashed)
        if place < len(entries) and entries[place] - hashed <= _EPOCH_MASK:
            return False

        if lasting:
            dispatches.add(hashed, place)
        elif recent.add(hashed, recent_place):
            recent.forget_before(recent.epoch + 1)
        return True

    def stored(self) -> tuple[StoredPool, StoredPool]:
        recent, dispatches = (
            StoredPool(pool.epoch, pool.filling.tobytes(), pool.pages)
            for pool in (self._recent, self._dispatches)
        )
        return recent, dispatches

    def changed_pages(self) -> Iterator[Page]:
        """The pages that filled or expired since the last call."""
        for letter, pool in (("r", self._recent), ("d", self._dispatches)):
            while pool.unsaved:
                slot, page = pool.unsaved.popitem()
                yield f"{letter}{slot}", page
