"""How long this process has been taking posts without a break.

What an agent posts during a break may be lost, so the stages must not take that gap for silence.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from aiohttp import web

from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.engine.timekeeper import BREAK_SECONDS
from fleetpulse.streams.stages.feed import Posted

_TICK_SECONDS = 0.25


class Uptime:
    """Use it on the event loop only."""

    def __init__(self) -> None:
        self._since = self._ticked = _monotonic()
        self._failing = False
        self._waits: dict[object, float] = {}  # oldest first

    def posted(self) -> Posted:
        """The mark for what is posted now. During a break, `since` is now as well."""
        now = self._tick()
        if self._failing or now - next(iter(self._waits.values()), now) > BREAK_SECONDS:
            self._since = now
        at = now_ms()
        return Posted(at - round((now - self._since) * 1000), at)

    def interrupt(self) -> None:
        """A post was turned away through no fault of its sender."""
        self._since = _monotonic()

    @contextmanager
    def delivering(self) -> Iterator[None]:
        """Around a wait for Kafka. A failure starts a break, which the next success ends."""
        key = object()
        self._waits[key] = began = _monotonic()
        try:
            yield
        except Exception:
            self._failing = True
            raise
        else:
            if self._failing or _monotonic() - began > BREAK_SECONDS:
                self._failing = False
                self.interrupt()
        finally:
            del self._waits[key]

    async def watch(self, app: web.Application) -> AsyncIterator[None]:
        """For `cleanup_ctx`."""
        task = asyncio.create_task(self._keep_ticking())
        yield
        task.cancel()

    async def _keep_ticking(self) -> None:
        while True:
            self._tick()
            await asyncio.sleep(_TICK_SECONDS)

    def _tick(self) -> float:
        """`posted` ticks too: after a freeze, a request can run before the timer does."""
        now = _monotonic()
        if now - self._ticked > BREAK_SECONDS:
            self._since = now
        self._ticked = now
        return now


def _monotonic() -> float:
    """Where it can, this counts the time for which the machine was suspended."""
    boot_time = getattr(time, "CLOCK_BOOTTIME", None)
    return time.monotonic() if boot_time is None else time.clock_gettime(boot_time)
