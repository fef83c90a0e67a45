"""Ctrl-C and SIGTERM as a request, which is met between two steps and never inside one."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stop:
    """A plain flag: setting a `threading.Event` from a signal handler can deadlock."""

    def __init__(self) -> None:
        self.requested = False

    def request(self, *_: object) -> None:
        self.requested = True

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.requested and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.25))


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    stop = Stop()
    before = {each: signal.signal(each, stop.request) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
