"""Remembers the ids of an agent's or a tenant's actions, so that a repeat can be dropped.

An id stays among the recent ones until `RECENT_IDS` more have come. If those come within
`id_retry_seconds`, it moves to the burst's pool for the rest of that time. So a whole request is
safe to send again, and an agent with a few actions a second has no such pool.
"""

from array import array
from collections.abc import Iterator, Sequence
from itertools import compress
from operator import not_
from typing import Protocol

from xxhash import xxh3_64_digest

from fleetpulse.schemas.actions import Action, Dispatch
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, SECOND_MS
from fleetpulse.scorers.core.pool import ENTRY, EPOCHS, Pool, tags_of
from fleetpulse.scorers.core.pool import StoredPool as StoredPool
from fleetpulse.scorers.core.retry_clock import TICKS, RetryClock
from fleetpulse.scorers.model import NEVER

RECENT_IDS = 1024
DISPATCH_DAYS = 90

_PAGE_IDS = 64
_PAGE_BYTES = _PAGE_IDS * ENTRY
_RECENT_PAGES = RECENT_IDS // _PAGE_IDS
_BURST_PAGE_BYTES = 512 * ENTRY  # The list of pages is stored with every change, so they are few.
_QUIET_MS = HOUR_MS
_MANY = 12  # Fewer ids are quicker one by one.

Page = tuple[str, bytes | None]
"""A page's name and content; None once it has expired."""


class Pages(Protocol):
    def __getitem__(self, name: str, /) -> bytes: ...


class IdMemory:
    """The last `RECENT_IDS` ids or more, a burst's, and those of dispatches for `DISPATCH_DAYS`."""

    __slots__ = (
        "_burst",
        "_clock",
        "_dispatches",
        "_gone",
        "_next_day",
        "_recent",
        "_tags",
        "dispatch_count",
        "overflow",
    )

    def __init__(
        self,
        stored: tuple[StoredPool, StoredPool] | None = None,
        pages: Pages | None = None,
    ) -> None:
        recent, dispatches = stored or (StoredPool(), StoredPool())
        held: Pages = {} if pages is None else pages

        def pool(letter: str, lifetime: int, each: StoredPool) -> Pool:
            return Pool(lifetime, each, (held[f"{letter}{slot}"] for slot in each.pages))

        # An epoch is a page of ids, a day, and a tick of the clock.
        self._recent = pool("r", _RECENT_PAGES, recent)
        self._dispatches = pool("d", DISPATCH_DAYS, dispatches)
        self._burst = pool("b", TICKS, recent.burst) if recent.burst else None
        self._gone: tuple[int, ...] = ()
        """The slots of an ended burst, whose pages are still to be deleted."""
        self._tags = ""
        """Those of all its pools, while it is in use. `memchr` finds one at once."""
        self._clock, self._next_day = recent.clock, (dispatches.epoch + 1) * DAY_MS
        self.dispatch_count = len(self._dispatches)
        self.overflow: dict[str, int] | None = None
        """The ids that did not fit each cap, until the caller has counted and emptied it."""

    def admit(self, action: Action, now: int, settings: ScoringSettings) -> bool:
        """Remember the action's id, if it has one. Return False if it is a repeat."""
        if (name := action.id) is None:
            return True
        recent, dispatches = self._recent, self._dispatches
        if now >= self._next_day:
            self._begin_day(now)

        hashed = xxh3_64_digest(name.encode())[6::-1]  # stored ids fix these bytes
        first, tags = hashed[0], self._tags or self._all_tags()
        tag = chr(hashed[1] % 128 * 256 + first)
        tagged = tag in tags
        if (tagged or recent.mask) and recent.holds(hashed):
            return False
        if (tagged or dispatches.mask) and dispatches.holds(hashed):
            return False
        if self._burst is not None and self._held_in_burst(
            hashed, tagged, action.time, now, settings
        ):
            return False

        pool, self._tags = recent, tags + tag
        if type(action) is Dispatch:
            if self.dispatch_count < settings.max_dispatch_ids:
                pool = dispatches
                self.dispatch_count += 1
            else:
                self._overflowed("max_dispatch_ids", 1)
        entry = pool.stamp + hashed
        pool.buckets[first & pool.mask] += entry
        pool.filling += entry
        if len(pool.filling) >= _PAGE_BYTES:  # format 1 had longer pages
            self._turn_page(pool, action.time, now, settings)
        return True

    def admit_all(self, actions: Sequence[Action], now: int, settings: ScoringSettings) -> bool:
        """The same as `admit` for each, in half the time, if there are many and all are new.

        Otherwise it remembers none of them, and returns False.
        """
        if len(actions) < _MANY:
            return False
        digests = [xxh3_64_digest(name.encode()) for a in actions if (name := a.id) is not None]
        if not digests:
            return True
        named = (
            actions if len(digests) == len(actions) else [a for a in actions if a.id is not None]
        )
        if now >= self._next_day:
            self._begin_day(now)
        entries = bytearray().join(reversed(digests))[::-1]  # as `admit` takes their bytes
        tags, lasting = tags_of(entries), [type(each) is Dispatch for each in named]
        dispatch_count = self.dispatch_count + lasting.count(True)
        if dispatch_count > settings.max_dispatch_ids or len(set(digests)) < len(digests):
            return False
        if self._holds_any(entries, tags):
            return False

        if self._burst is not None and self._clock is not None and now != self._clock.now:
            self._tick(self._clock, named[0].time, now, settings)
        self._tags, self.dispatch_count = self._tags + tags, dispatch_count
        words = array("Q", entries)
        for pool, chosen in ((self._recent, [*map(not_, lasting)]), (self._dispatches, lasting)):
            theirs, start = array("Q", compress(words, chosen)), 0
            owners = [*compress(named, chosen)]
            while start < len(theirs):
                stop = start + max(1, _PAGE_IDS - len(pool.filling) // ENTRY)
                pool.add(bytearray(theirs[start:stop]), pool.stamp)
                if stop <= len(theirs):
                    self._turn_page(pool, owners[stop - 1].time, now, settings)
                start = stop
        return True

    @property
    def in_burst(self) -> bool:
        return self._burst is not None

    def burst_ends_at(self, settings: ScoringSettings, connected_at: int = 0) -> int:
        """The watermark for `end_burst`. Without actions, nothing else would free the memory."""
        if self._burst is None or self._clock is None:
            return NEVER
        wait = max(_QUIET_MS, round(settings.id_retry_seconds * SECOND_MS))
        return max(self._clock.now, connected_at) + wait

    def end_burst(self) -> None:
        if (burst := self._burst) is not None:
            burst.move_to(burst.epoch + TICKS + 1)
            self._burst, self._gone = None, tuple(burst.unsaved)

    def shrink(self) -> None:
        """No action is expected for a while."""
        self._recent.shrink()
        self._dispatches.shrink()
        self._tags = ""

    def stored(self) -> tuple[StoredPool, StoredPool]:
        recent = self._recent.stored()
        recent.clock = self._clock
        if self._burst is not None:
            recent.burst = self._burst.stored()
        return recent, self._dispatches.stored()

    def changed_pages(self) -> Iterator[Page]:
        """The pages that filled or expired since the last call."""
        gone, self._gone = self._gone, ()
        yield from ((f"b{slot}", None) for slot in gone)
        for letter, pool in (("r", self._recent), ("d", self._dispatches), ("b", self._burst)):
            if pool is not None:
                unsaved, pool.unsaved = pool.unsaved, {}
                yield from ((f"{letter}{slot}", page) for slot, page in unsaved.items())

    def page_names(self) -> set[str]:
        """All that may be stored. For when the whole is deleted."""
        names = {name for name, _ in self.changed_pages()}
        for letter, pool in (("r", self._recent), ("d", self._dispatches), ("b", self._burst)):
            if pool is not None:
                names.update(f"{letter}{slot}" for slot in pool.pages[::2])
        return names

    def _begin_day(self, now: int) -> None:
        self._dispatches.move_to(now // DAY_MS)
        self._next_day = (self._dispatches.epoch + 1) * DAY_MS
        self.dispatch_count = len(self._dispatches)

    def _holds_any(self, entries: bytearray, tags: str) -> bool:
        known = self._tags = self._tags or self._all_tags()
        tagged = [*compress(range(1, len(entries), ENTRY), map(known.__contains__, tags))]
        for pool in (self._recent, self._dispatches, self._burst):
            if pool is not None:
                for at in range(1, len(entries), ENTRY) if pool.mask else tagged:
                    if pool.holds(entries[at : at + ENTRY - 1]):
                        return True
        return False

    def _turn_page(self, pool: Pool, time: int, now: int, settings: ScoringSettings) -> None:
        pool.turn_page()
        self._tags = ""
        if pool is self._recent:
            self._next_page(time, now, settings)

    def _all_tags(self) -> str:
        burst = "" if self._burst is None else self._burst.tags()
        return self._recent.tags() + self._dispatches.tags() + burst

    def _held_in_burst(
        self, hashed: bytes, tagged: bool, time: int, now: int, settings: ScoringSettings
    ) -> bool:
        burst, clock = self._burst, self._clock
        assert burst is not None and clock is not None
        if (tagged or burst.mask) and burst.holds(hashed):
            clock.now, clock.pause = now, TICKS  # The sender is still trying, and may again.
            return True
        if now != clock.now:
            self._tick(clock, time, now, settings)
        return False

    def _tick(self, clock: RetryClock, time: int, now: int, settings: ScoringSettings) -> int:
        tick, burst = clock.move(now, time, settings.id_retry_seconds), self._burst
        if burst is not None and tick > burst.epoch:
            burst.move_to(tick)
            if not len(burst):
                self.end_burst()
        return tick

    def _next_page(self, time: int, now: int, settings: ScoringSettings) -> None:
        """The oldest page of recent ids makes room, and joins the burst if it is still young."""
        recent = self._recent
        clock = self._clock = self._clock or RetryClock(now, time)
        tick = self._tick(clock, time, now, settings)
        marks = clock.marks + bytes([tick % EPOCHS])
        clock.marks = marks[-_RECENT_PAGES:]
        if settings.id_retry_seconds and (tick - marks[0]) % EPOCHS <= TICKS:
            self._hold(recent.oldest(), marks[:1], tick, settings.max_burst_ids)
        recent.move_to(recent.epoch + 1)

    def _hold(self, entries: bytes, stamp: bytes, tick: int, cap: int) -> None:
        if not entries:
            return
        if self._burst is None:
            self._burst = Pool(TICKS, StoredPool(tick), ())
            self._burst.unsaved, self._gone = dict.fromkeys(self._gone), ()
        burst = self._burst
        # The newest are left out: if the oldest made room, a repeat would push out what it needs.
        fitting = entries[: max(0, cap - len(burst)) * ENTRY]
        if len(fitting) < len(entries):
            self._overflowed("max_burst_ids", (len(entries) - len(fitting)) // ENTRY)
        burst.add(bytearray(fitting), stamp)
        if len(burst.filling) >= _BURST_PAGE_BYTES:
            burst.turn_page()

    def _overflowed(self, cap: str, count: int) -> None:
        counts = self.overflow = self.overflow or {}
        counts[cap] = counts.get(cap, 0) + count
