"""Holds one kind of work to a share of the CPU, by resting after each piece of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_SEND_SECONDS = 0.001  # the CPU that a round trip takes, roughly
_SPARE_SHARE = 0.2
# The share of a core under which the rest of the worker counts as leaving CPU to spare.
_QUIET, _QUIET_WHEN_URGENT = 0.1, 0.5


class CpuThrottle:
    def __init__(self, share: float) -> None:
        self._share = share
        self._resume_at = 0.0
        self._ended_at, self._cpu_at_end = time.monotonic(), time.process_time()

    @property
    def wait_seconds(self) -> float:
        """How long until the next piece may start."""
        return max(0.0, self._resume_at - time.monotonic())

    @contextmanager
    def working(self, urgent: bool) -> Iterator[None]:
        cpu, rested = time.process_time(), time.monotonic() - self._ended_at
        quiet = cpu - self._cpu_at_end < rested * (_QUIET_WHEN_URGENT if urgent else _QUIET)
        yield
        self._ended_at, self._cpu_at_end = time.monotonic(), time.process_time()
        spent = self._cpu_at_end - cpu + _SEND_SECONDS
        self._resume_at = self._ended_at + spent / (_SPARE_SHARE if quiet else self._share)
