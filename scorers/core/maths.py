"""Arithmetic that several models share. None stands for unknown, which is never zero."""

import math
from collections.abc import Iterable, Sequence

_Z_95 = 1.959963984540054


def settled(value: float) -> float:
    """Round away float noise, before a figure is compared with a threshold."""
    return round(value, 9)


def whole(value: float) -> int:
    """Round half up, as labels on a 0–100 scale do."""
    return math.floor(settled(value) + 0.5)


def share(part: float, total: float) -> float | None:
    return part / total if total else None


def blend(parts: Iterable[tuple[float | None, float]]) -> float | None:
    """The weighted mean of the known (value, weight) parts."""
    known = [(value, weight) for value, weight in parts if value is not None]
    return share(sum(v * w for v, w in known), sum(w for _, w in known))


def quantile(ordered: Sequence[float], q: float) -> float | None:
    """A quantile of sorted values, by linear interpolation."""
    if not ordered:
        return None
    position = q * (len(ordered) - 1)
    low, high = ordered[math.floor(position)], ordered[math.ceil(position)]
    return low + (high - low) * (position % 1)


def wilson(successes: int, trials: int) -> list[float] | None:
    """The 95% Wilson score interval of a proportion."""
    if not trials:
        return None
    z2 = _Z_95**2
    centre = successes + z2 / 2
    margin = _Z_95 * math.sqrt(successes * (trials - successes) / trials + z2 / 4)
    return [
        max(0.0, (centre - margin) / (trials + z2)),
        min(1.0, (centre + margin) / (trials + z2)),
    ]
