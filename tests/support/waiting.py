"""Waiting for another process, without guessing how long it takes."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(predicate: Callable[[], T | None], timeout: float = 60, what: str = "it") -> T:
    """Return the predicate's first true value, or fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up after {timeout:g} s of waiting for {what}")
        time.sleep(0.05)
    return value
