"""Makes a thread give way to the rest of the process, with which it shares the GIL."""

import time

_REST = 5
"""Seconds of rest for each of work, while the other threads use a whole core."""


class Pace:
    """For one thread. In a quiet process it hardly rests at all."""

    def __init__(self) -> None:
        self._before = _clocks()

    def rest(self) -> None:
        """Call it after every few milliseconds of work."""
        before, self._before = self._before, _clocks()
        wall, own, everyone = (now - then for now, then in zip(self._before, before, strict=True))
        if wall > 0:
            time.sleep(own * _REST * min(max((everyone - own) / wall, 0), 1))


def _clocks() -> tuple[float, float, float]:
    return time.monotonic(), time.thread_time(), time.process_time()
