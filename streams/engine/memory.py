"""Keeps a worker's resident size close to its state. Without glibc, only the collector is tuned."""

import asyncio
import ctypes
import gc
import platform
import sys

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 16 * 2**20  # more than a fetch, and less than a large fleet's scrape
_TRIM_SECONDS = 5
_GROWTH = 1.05
_YOUNG_OBJECTS = 100_000  # more than a batch makes, so that the collector does not walk each batch


def prepare() -> None:
    """Call before any thread starts."""
    gc.set_threshold(_YOUNG_OBJECTS)
    if _GLIBC:
        # One heap, so that the state can take the room of the bytes that another thread fetched.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        # Left alone, both grow to the largest block ever freed, and that much is never given back.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)


async def trim_periodically() -> None:
    """Give back the pages that a restore or a scrape has freed, and spare the collector."""
    frozen_blocks = 0
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        # Only at a new high, since a cycle that is frozen is never freed.
        if (blocks := sys.getallocatedblocks()) > frozen_blocks * _GROWTH:
            frozen_blocks = blocks
            gc.collect()
            gc.freeze()  # the collector need not walk all that state again and again
        if _GLIBC:
            _GLIBC.malloc_trim(0)
