"""How long a partition waits between checkpoints.

Waiting saves writes only where the same values change again and again. In a large fleet of slow
agents it saves none, and leaves more to replay after a crash. There the wait shrinks.
"""

from collections import deque

from fleetpulse.streams.engine.interface import StoreValue

_SHORTEST = 1 / 8  # of `checkpoint_seconds`
_FEW_VALUES = 100
_REWRITTEN = 0.3  # the share of a checkpoint's values


class Cadence:
    def __init__(self, longest: float, share: float = 1.0) -> None:
        """It starts from a `share` of the longest wait."""
        self.longest, self.seconds = longest, longest * min(1.0, max(_SHORTEST, share))
        self._written: deque[tuple[float, set[int]]] = deque()
        """What each checkpoint of the last `longest` seconds wrote, and of the one before those."""

    def after(self, values: list[StoreValue], now: float) -> float:
        """A checkpoint of these begins now. Return the seconds until the next."""
        written, new = self._written, set(map(hash, values))
        while len(written) > 1 and written[1][0] <= now - self.longest:
            written.popleft()
        rewritten = len(new) - len(new.difference(*(each for _, each in written)))
        if len(new) < _FEW_VALUES or rewritten > _REWRITTEN * len(new):
            self.seconds = min(self.longest, 2 * self.seconds)
        elif written:
            self.seconds = max(self.longest * _SHORTEST, self.seconds / 2)
        written.append((now, new))
        return self.seconds
