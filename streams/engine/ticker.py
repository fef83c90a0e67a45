"""How often a worker polls for watermarks. It hurries while a partition comes or goes."""

import asyncio
from collections.abc import Callable

from fleetpulse.streams.engine.turns import until_set

TICK_SECONDS = 0.4
_LEAST_REST_SECONDS, _HURRY_SECONDS = 0.1, 1


class Ticker:
    def __init__(self, seconds: Callable[[], float]) -> None:
        self._seconds, self._hurried = seconds, asyncio.Event()
        self._ticked_at = self._hurry_until = seconds()

    def hurry(self) -> None:
        self._hurry_until = self._seconds() + _HURRY_SECONDS
        self._hurried.set()

    async def wait(self) -> None:
        await asyncio.sleep(_LEAST_REST_SECONDS)
        if (now := self._seconds()) >= self._hurry_until:
            self._hurried.clear()
            await until_set(self._hurried, self._ticked_at + TICK_SECONDS - now)
        self._ticked_at = self._seconds()
