"""Figures, times and lists as they stand in a sentence."""

import math
from collections.abc import Iterable

from fleetpulse.schemas.times import format_time

UNKNOWN = "-"


def w_text(score: float) -> str:
    """Rounded down, so that a W below a threshold never reads as the threshold itself."""
    return f"{math.floor(round(score * 100, 7)) / 100:.2f}"


def percent(ratio: float | None) -> str:
    """299 of 300 is not 100%."""
    return UNKNOWN if ratio is None else f"{ratio if ratio == 1 else min(ratio, 0.99):.0%}"


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 file`, `2,048 files`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def moment(time_ms: int) -> str:
    """An instant to the second: `2026-11-03 09:45:00Z`."""
    return format_time(time_ms)[:19].replace("T", " ") + "Z"


def minute(time: str) -> str:
    """A scorecard's time to the minute: `2026-11-03 09:45Z`."""
    return time[:16].replace("T", " ") + "Z"


def words(name: str) -> str:
    """One of our own names in a sentence: `active build`."""
    return name.replace("_", " ")


def listed(items: Iterable[str], last: str = "and") -> str:
    """`a, b and c`."""
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final
