"""Does a run repeat one call, or a cycle of two or three?

A signature covers a call's result too, so polling whose answer changes never repeats.
"""

from msgspec import Struct, field

from fleetpulse.schemas.settings.incidents import IncidentSettings
from fleetpulse.schemas.times import SECOND_MS

_CYCLES = (1, 2, 3)
_PATIENCE = 10
"""How many times as many repeats are allowed when each round holds a long pause."""

_LEAST_CALLS = 50
_MANY_TIMES, _DOUBT = 4, 40


class Repeats(Struct, array_like=True, gc=False):
    """The tail of one run's tool calls."""

    keys: list[int] = field(default_factory=list)
    """The last three, newest first."""
    time: int = 0
    brisk: int = 0
    """Calls since the last long pause."""
    scores: list[int] | None = None
    """For each length of cycle, the weight of the calls in a row that repeated it."""

    def update(self, key: int, time: int, settings: IncidentSettings) -> int:
        """Take in a call's tool and signature, hashed. Returns the length of a loop, or 0."""
        keys = self.keys
        paused = time - self.time >= settings.loop_pause_seconds * SECOND_MS
        self.brisk = 0 if paused else self.brisk + 1
        self.time, self.keys = time, [key, *keys[:2]]
        if key not in keys:
            if self.scores:
                self.scores = None
            return 0
        scores = self.scores = self.scores or [0] * len(_CYCLES)
        for cycle, earlier in zip(_CYCLES, keys, strict=False):
            weight = _PATIENCE if self.brisk >= cycle else 1
            scores[cycle - 1] = scores[cycle - 1] + weight if key == earlier else 0
        needed = (settings.loop_repeats - 1) * _PATIENCE
        return next((cycle for cycle in _CYCLES if scores[cycle - 1] >= needed * cycle), 0)


def most_calls(longest: int, runs: int) -> float:
    """The limit for calls without signatures. The longest of a few runs says little."""
    return max(_LEAST_CALLS, longest * (_MANY_TIMES + _DOUBT / runs))
