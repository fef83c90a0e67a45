"""Keeps a worker's resident size close to its state. Without glibc, only the collector is tuned."""

import asyncio
import ctypes
import gc
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 4 * 2**20  # more than a fetch, and less than a large fleet's scrape
_TRIM_SECONDS = 5
_YOUNG_OBJECTS = 20_000  # more than a batch makes, so that the collector does not walk each batch


def prepare() -> None:
    """Call before any thread starts."""
    gc.set_threshold(_YOUNG_OBJECTS)
    if _GLIBC:
        # One heap, so that the state can take the room of the bytes that another thread fetched.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        # Left alone, both grow to the largest block ever freed, and that much is never given back.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)


def freeze() -> None:
    """Call once the state is loaded."""
    gc.collect()
    gc.freeze()  # the collector need not walk all that state again and again


async def trim_periodically() -> None:
    """Return to the system the free heap pages that a restore or a scrape leaves."""
    while _GLIBC:
        await asyncio.sleep(_TRIM_SECONDS)
        _GLIBC.malloc_trim(0)
