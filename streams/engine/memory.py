"""Keeps a worker's resident size close to its state. Without glibc, only the collector is tuned."""

import asyncio
import ctypes
import gc
import platform
import time
from itertools import count

from fleetpulse.streams.engine.turns import Foreground

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 32 * 2**20  # more than a fetch, and the most that glibc takes
_TRIM_SECONDS, _PATIENCE_SECONDS = 5, 2
_BUSY_SHARE, _BUSY_TURNS = 0.3, 12
_COLLECT_SECONDS = 6 * 3600
_YOUNG_OBJECTS = 5000  # a few milliseconds of the collector's work
_OBJECTS_A_RECORD = 3


def prepare() -> None:
    """Call before any thread starts."""
    expect_records(0)
    if _GLIBC:
        # One heap, so that the state can take the room of the bytes that another thread fetched.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        # Left alone, both grow to the largest block ever freed, and that much is never given back.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 4 * _LARGE_BYTES)  # A fetch is copied three times.


def expect_records(count: int) -> None:
    """Let a fetch of so many come and go before the collector walks them."""
    # A full collection walks all of the state, which has no cycles. So it is seldom run.
    gc.set_threshold(_YOUNG_OBJECTS + _OBJECTS_A_RECORD * count, 0, 2**30)


async def trim_periodically(foreground: Foreground) -> None:
    """Give back the pages that a restore or a scrape has freed, and now and then all cycles.

    A busy worker would soon ask for the same pages again, so it does this seldom.
    """
    cpu = time.process_time()
    for turn in count(1):
        await asyncio.sleep(_TRIM_SECONDS)
        await foreground.pause(_PATIENCE_SECONDS)
        if not turn % (_COLLECT_SECONDS // _TRIM_SECONDS):
            gc.collect()
        before, cpu = cpu, time.process_time()
        if _GLIBC and (cpu - before < _BUSY_SHARE * _TRIM_SECONDS or not turn % _BUSY_TURNS):
            _GLIBC.malloc_trim(0)
