"""A cache for figures that are too expensive to work out at every scrape, and move slowly."""

from collections.abc import Hashable
from typing import Any, NamedTuple

MAX_AGE_SCRAPES = 20


class _Kept(NamedTuple):
    version: object
    figure: Any
    cost: int


class Rotation:
    """Each scrape drops the oldest figures, up to a cost, so that they are worked out again."""

    def __init__(self, per_scrape: int) -> None:
        self._per_scrape, self._saved = per_scrape, 0
        self._held: dict[Hashable, _Kept] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._held

    def next_scrape(self) -> None:
        total = sum(each.cost for each in self._held.values())
        self._saved = min(total, self._saved + max(self._per_scrape, -(-total // MAX_AGE_SCRAPES)))
        for key, kept in list(self._held.items()):
            if kept.cost > self._saved:
                return
            self._saved -= kept.cost
            del self._held[key]

    def find(self, key: Hashable, version: object) -> Any:
        """None if it is missing, or was made for another `version`."""
        kept = self._held.get(key)
        return kept.figure if kept and kept.version == version else None

    def keep(self, key: Hashable, version: object, figure: object, cost: int = 1) -> None:
        self._held[key] = _Kept(version, figure, cost)
