"""A cache for figures that are too expensive to work out at every scrape, and move slowly."""

from collections.abc import Callable, Hashable
from itertools import islice
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

MAX_AGE_SCRAPES = 20


class Rotation:
    """Each scrape drops the oldest figures, so that they are worked out again."""

    def __init__(self, per_scrape: int) -> None:
        self._per_scrape = per_scrape
        self._held: dict[Hashable, tuple[object, Any]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._held

    def next_scrape(self) -> None:
        count = max(self._per_scrape, -(-len(self._held) // MAX_AGE_SCRAPES))
        for key in list(islice(self._held, count)):
            del self._held[key]

    def find(self, key: Hashable, version: object) -> Any:
        """None if it is missing, or was made for another `version`."""
        held = self._held.get(key)
        return held[1] if held and held[0] == version else None

    def keep(self, key: Hashable, version: object, figure: object) -> None:
        self._held[key] = version, figure

    def get(
        self,
        key: Hashable,
        version: Hashable,
        work_out: Callable[P, T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """A figure that is missing, or was made for another `version`, is worked out at once."""
        held = self._held.get(key)
        if held is None or held[0] != version:
            held = self._held[key] = version, work_out(*args, **kwargs)
        figure: T = held[1]
        return figure
