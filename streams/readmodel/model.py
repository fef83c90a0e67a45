"""The read side of one worker."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from fleetpulse.streams.readmodel.fleet import Fleet
from fleetpulse.streams.readmodel.local import LocalFleet
from fleetpulse.streams.readmodel.recent import RecentTransitions
from fleetpulse.streams.stages.holdings import Holdings

T = TypeVar("T")


class ReadModel:
    def __init__(self, holdings: Holdings) -> None:
        self.recent = RecentTransitions(holdings.settings)
        self._holdings = holdings

    def start(self) -> None:
        self.recent.start()

    async def ask(self, question: Callable[[Fleet], Awaitable[T]]) -> T:
        return await question(LocalFleet(self._holdings))
