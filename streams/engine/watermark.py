"""The newest time up to which a reader is known to have got."""

from collections import deque
from collections.abc import Mapping

from faust.types import TP

_MAX_SIGHTINGS = 300  # about two minutes: a reader further behind than that stops the watermark


class Watermark:
    def __init__(self) -> None:
        self.time = 0
        self._sightings: deque[tuple[int, Mapping[TP, int]]] = deque(maxlen=_MAX_SIGHTINGS)

    def note(self, time: int, ends: Mapping[TP, int]) -> None:
        """All that came before `time` lies before these offsets."""
        self._sightings.append((time, ends))

    def advance(self, progress: Mapping[TP, int]) -> int:
        """The reader is done with all before these offsets."""
        sightings = self._sightings
        while sightings and all(progress.get(tp, 0) >= end for tp, end in sightings[0][1].items()):
            self.time = sightings.popleft()[0]
        return self.time
