"""Sharing the event loop between long work and the requests that are under way."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

_TURNS = 6
_PATIENCE_SECONDS = 0.25
_POLL_SECONDS = 0.02


async def give_way() -> None:
    """A reply takes several turns of the loop to reach whoever waits for it.

    With one turn between its pieces, long work would stretch every round trip to Kafka.
    """
    for _ in range(_TURNS):
        await asyncio.sleep(0)


async def until(done: Callable[[], bool], seconds: float | None = None) -> None:
    """Or for so long."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not done():
                await asyncio.sleep(_POLL_SECONDS)


async def until_set(event: asyncio.Event, seconds: float) -> None:
    """Or for so long."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Foreground:
    """Entered while a batch is applied or a scrape answered. Work that can wait then does."""

    def __init__(self) -> None:
        self.entered = 0
        """How often, so far."""
        self._busy, self._idle = 0, asyncio.Event()
        self._idle.set()

    def __enter__(self) -> None:
        self.entered += 1
        self._busy += 1
        self._idle.clear()

    def __exit__(self, *_: object) -> None:
        self._busy -= 1
        if not self._busy:
            self._idle.set()

    async def pause(self, patience_seconds: float = _PATIENCE_SECONDS) -> None:
        """Return when nothing is under way. Under a backlog that is never, so not only then."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_seconds):
                await give_way()
                while self._busy:
                    await self._idle.wait()
                    await give_way()  # The next batch may be on its way.
