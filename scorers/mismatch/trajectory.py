"""Whether a series is rising or falling: a rank test of its newer half against its older half.

This is the Mann–Whitney test, with its correction for ties. Ranks know no unit and give an
outlier one vote, and on 0/1 values the test becomes the comparison of two proportions.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from itertools import repeat
from statistics import fmean
from typing import NamedTuple, TypedDict

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.labels import UNKNOWN
from fleetpulse.scorers.core.maths import settled

_SPLITTER = 2.0**23 + 1
_CONSTANT = 1e-6


class RankTest(TypedDict):
    older_mean: float
    newer_mean: float
    pairs: int
    rises: int
    falls: int
    deviation: float
    z: float


class Trajectory(NamedTuple):
    label: str = UNKNOWN
    z: float = 0.0
    pairs: int = 0
    """Of one older value and one newer."""
    rises: int = 0
    falls: int = 0
    deviation: float = 0.0
    """The standard deviation of rises − falls, had the values come in a random order."""

    @classmethod
    def of(cls, values: list[float], settings: ScoringSettings) -> "Trajectory":
        """Test values that are given oldest first."""
        n = len(values)
        if n < settings.mismatch_min_predictions:
            return cls()
        values = _without_float_noise(values)
        older, newer = sorted(values[: n // 2]), sorted(values[n // 2 :])
        pairs = len(older) * len(newer)
        rises = sum(map(bisect_left, repeat(older), newer))
        falls, ties = pairs - rises, 0
        if len(set(values)) < n:
            falls = pairs - sum(map(bisect_right, repeat(older), newer))
            ties = sum(count**3 - count for count in Counter(values).values() if count > 1)
        deviation = math.sqrt(pairs * (n**3 - n - ties) / (3 * n * (n - 1)))
        z = settled((rises - falls) / deviation) if deviation else 0.0
        moving = "drifting" if z > 0 else "developing"
        label = moving if abs(z) >= settings.trajectory_z else "stable"
        return cls(label, z, pairs, rises, falls, deviation)

    def evidence(self, values: list[float]) -> RankTest | None:
        if self.label == UNKNOWN:
            return None
        half = len(values) // 2
        return {
            "older_mean": fmean(values[:half]),
            "newer_mean": fmean(values[half:]),
            "pairs": self.pairs,
            "rises": self.rises,
            "falls": self.falls,
            "deviation": self.deviation,
            "z": self.z,
        }


def _without_float_noise(values: list[float]) -> list[float]:
    """Ranks would make as much of the last bit as of the first."""
    highest = max(values)
    if min(values) >= highest * (1 - _CONSTANT):
        return [highest] * len(values)
    # Veltkamp's split keeps 30 bits, some nine digits, in any unit.
    return [(big := value * _SPLITTER) - (big - value) for value in values]
