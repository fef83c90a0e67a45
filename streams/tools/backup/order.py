"""Puts back in order the actions of one agent that wait on several partitions.

They all get its key in a backup, so a worker will take them as they come.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from fleetpulse.streams.tools.backup.file import Record


class Unstored(NamedTuple):
    record: Record
    source: int
    """The partition on which it first arrived."""
    arrival: int
    time: int = 0
    forgets: bool = False


def in_order(waiting: list[Unstored]) -> Iterator[Record]:
    """Each key keeps its places among the others."""
    by_key: defaultdict[bytes, list[Unstored]] = defaultdict(list)
    for each in waiting:
        by_key[each.record.key].append(each)
    merged = {key: _merged(own) for key, own in by_key.items()}
    return (next(merged[each.record.key]).record for each in waiting)


def _merged(own: list[Unstored]) -> Iterator[Unstored]:
    """By time, as a worker would, and each partition's in its own order."""
    by_source: defaultdict[int, list[Unstored]] = defaultdict(list)
    for each in own:
        by_source[each.source].append(each)
    requests = [each.arrival for each in own if each.forgets]

    def place(each: Unstored) -> tuple[int, float]:
        """A request to forget follows all that arrived before it, whatever their times."""
        earlier = sum(arrival < each.arrival for arrival in requests)
        return earlier, inf if each.forgets else each.time

    return iter(heapq.merge(*by_source.values(), key=place))
