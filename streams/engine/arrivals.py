"""When records reached Kafka, for a worker that takes their partition over.

Every worker polls where all the sources end. Without that, a takeover's backlog would seem to have
only just arrived, and each deadline that follows from it would be put off by as long as it waited.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter

from faust.types import TP

from fleetpulse.streams.clock import Clock
from fleetpulse.streams.engine.interface import Record

_POLLS = 256  # Over a minute: a session's timeout, and the time since a checkpoint.

_offset = attrgetter("offset")


class Backlog:
    def __init__(self, clock: Clock, end: int = 0, polls: Iterable[tuple[int, float]] = ()) -> None:
        """A poll is an end with when it was seen, by `clock.seconds`: the time may be unknown."""
        self._clock, self._ends = clock, deque(polls)
        self.end = end
        """Where the input ended as this worker took it over."""

    def dated(
        self, records: Sequence[Record], arrived: int
    ) -> Iterator[tuple[Sequence[Record], int]]:
        """In pieces, each with a time by which it had arrived. All of them had by `arrived`."""
        ends, start = self._ends, 0
        while ends and start < len(records):
            end, seen_at = ends[0]
            if (stop := bisect_left(records, end, start, key=_offset)) > start:
                yield records[start:stop], min(arrived, self._clock.ms_at(seen_at))
            if (start := stop) < len(records):
                ends.popleft()
        if start < len(records):
            yield records[start:] if start else records, arrived


class Arrivals:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._polls: deque[tuple[Mapping[TP, int], float]] = deque(maxlen=_POLLS)

    def note(self, ends: Mapping[TP, int]) -> None:
        self._polls.append((ends, self._clock.seconds()))

    def backlog(self, tp: TP, end: int) -> Backlog:
        return Backlog(self._clock, end, [(ends[tp], at) for ends, at in self._polls if tp in ends])
