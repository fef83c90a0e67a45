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

    __slots__ = ("entries", "epoch", "filling", "lifetime", "pages", "sweep", "unsaved")

    def __init__(
        self, lifetime: int, sweep: int, stored: StoredPool, pages: Iterable[bytes]
    ) -> None:
        self.lifetime, self.sweep = lifetime, sweep
        self.epoch, self.pages = stored.epoch, stored.pages
        self.filling = array("Q", stored.filling)
        self.entries = array("Q", sorted(array("Q", b"".join(chain(pages, [stored.filling])))))
        self.unsaved: dict[int, bytes | None] = {}

    def move_to(self, epoch: int) -> None:
        for slot in [s for s, filled in self.pages.items() if epoch - filled > self.lifetime]:
            del self.pages[slot]
            self.unsaved[slot] = None
        # Sweeping visits every entry, so where an epoch is short it is done for several at once.
        if epoch // self.sweep != self.epoch // self.sweep:
            alive = {e & _EPOCH_MASK for e in range(epoch - self.lifetime, self.epoch + 1)}
            self.entries, self.filling = (
                array("Q", [entry for entry in held if entry & _EPOCH_MASK in alive])
                for held in (self.entries, self.filling)
            )
        self.epoch = epoch

    def turn_page(self) -> None:
        # Slots are used again, so that the changelog compacts to the pages that are alive.
        slot = next(slot for slot in count() if slot not in self.pages)
        self.pages[slot], self.unsaved[slot] = self.epoch, self.filling.tobytes()
        del self.filling[:]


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
        self._recent = _Pool(
            RECENT_IDS // _PAGE_IDS, 3, recent, (held[f"r{s}"] for s in recent.pages)
        )
        self._dispatches = _Pool(
            DISPATCH_DAYS, 1, dispatches, (held[f"d{s}"] for s in dispatches.pages)
        )

    @property
    def dispatch_count(self) -> int:
        return len(self._dispatches.entries)

    def admit(self, action_id: str, today: int, lasting: bool) -> bool:
        """Remember an id, for days if `lasting`. Return False if it is a repeat."""
        hashed = xxh3_64_intdigest(action_id.encode()) & _HASH_MASK
        recent, dispatches = self._recent, self._dispatches
        if today > dispatches.epoch:
            dispatches.move_to(today)

        # The pool that it would join comes last, so that `place` is its place there.
        for pool in (recent, dispatches) if lasting else (dispatches, recent):
            entries = pool.entries
            place = bisect_left(entries, hashed)
            if place < len(entries) and entries[place] - hashed <= _EPOCH_MASK:
                return False

        entry = hashed | pool.epoch & _EPOCH_MASK
        entries.insert(place, entry)
        pool.filling.append(entry)
        if len(pool.filling) == _PAGE_IDS:
            pool.turn_page()
            if not lasting:
                pool.move_to(pool.epoch + 1)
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
