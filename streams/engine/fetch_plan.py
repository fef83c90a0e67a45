"""What the next fetch asks for. The more actions of each agent a batch has, the less each costs.

So under a backlog the partitions that are far behind get a whole fetch in turn, and it grows.
"""

from collections.abc import Mapping

from faust.types import TP

from fleetpulse.streams.engine.fetcher import USUAL_BYTES, Batches
from fleetpulse.streams.engine.interface import FAR_BEHIND

_LEAST_BYTES, _MOST_BYTES, _MOST_GROWTH = 2**20, 30 * 2**20, 4
_MOST_RECORDS = 160_000  # A compressed fetch may hold ten times the usual.
_MOST_SECONDS = 2.0  # for which a partition's commits wait


class FetchPlan:
    def __init__(self) -> None:
        self.bytes = USUAL_BYTES
        self.records = 0
        """About as many as the next fetch will bring, if they are there."""
        self._behind: dict[TP, None] = {}
        """In the order of their turns."""

    def wanted(self, positions: Mapping[TP, int]) -> dict[TP, int]:
        """One that is far behind, and all that are not. It has had its turn, answered or not."""
        self._behind = dict.fromkeys([tp for tp in self._behind if tp in positions][1:])
        return {tp: offset for tp, offset in positions.items() if tp not in self._behind}

    def note(self, batches: Batches, seconds: float) -> None:
        """Applying them took `seconds`."""
        for tp, batch in sorted(batches.items(), key=lambda each: len(each[1].records)):
            if (batch.stable or 0) - batch.end > FAR_BEHIND:
                self._behind[tp] = None
        records = sum(len(batch.records) for batch in batches.values())
        share = max(records / _MOST_RECORDS, seconds / _MOST_SECONDS, 1 / _MOST_GROWTH)
        if share > 1 or any(each.behind and each.start < each.end for each in batches.values()):
            self.bytes = max(_LEAST_BYTES, min(round(self.bytes / share), _MOST_BYTES))
            self.records = round(records / share)
        elif not self._behind:
            self.bytes, self.records = max(USUAL_BYTES, self.bytes // 2), records
