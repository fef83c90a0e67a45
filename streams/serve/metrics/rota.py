"""Figures that are too dear to work out for every agent at every scrape, and that move slowly."""

from collections.abc import Callable
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Rota(Generic[T]):
    """Subjects take turns to have a figure refreshed. One that has no figure yet never waits."""

    def __init__(self, per_scrape: int) -> None:
        self._per_scrape = per_scrape
        self._turn = range(0)
        self._before: dict[tuple[str, ...], T] = {}
        self._now: dict[tuple[str, ...], T] = {}

    def next_scrape(self) -> None:
        """Those that the last scrape did not ask about are forgotten."""
        self._before, self._now = self._now, {}
        start = self._turn.stop if self._turn.stop < len(self._before) else 0
        self._turn = range(start, start + self._per_scrape)

    def get(
        self, name: tuple[str, ...], work_out: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        figure = self._before.pop(name, None)
        if figure is None or len(self._now) in self._turn:
            figure = work_out(*args, **kwargs)
        self._now[name] = figure
        return figure
