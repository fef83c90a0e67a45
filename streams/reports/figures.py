"""Numbers, times and lists as a reader wants them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

UNKNOWN = "-"
_BARS = "▁▂▃▄▅▆▇█"


def figure(value: float | None, places: int = 2) -> str:
    return UNKNOWN if value is None else f"{value:z.{places}f}"


def exact(value: float) -> str:
    """Enough digits to calculate with: `0.4`, `28.8571`."""
    if 0.01 <= abs(value) < 1e12:
        return f"{value:.4f}".rstrip("0").rstrip(".")
    return f"{value:z.4g}"


def operand(value: float) -> str:
    """`exact`, and safe to put after a minus sign."""
    return f"({exact(value)})" if value < 0 else exact(value)


def percent(ratio: float | None) -> str:
    """299 of 300 is not 100%."""
    return UNKNOWN if ratio is None else f"{ratio if ratio == 1 else min(ratio, 0.99):.0%}"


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


def some(names: Sequence[str], most: int = 5) -> str:
    """`a, b and 1,200 more`."""
    more = [f"{len(names) - most:,} more"] if len(names) > most else []
    return listed([*names[:most], *more])


def falls(channels: Iterable[Mapping[str, Any]]) -> str:
    """A card's `declining_channels`: `memory is at 0.84, against its usual 0.95`."""
    return "; ".join(
        "{channel} is at {recent:.2f}, against its usual {usual:.2f}".format_map(each)
        for each in channels
    )


def sparkline(values: Sequence[float | None], length: int) -> str:
    """The last values, newest on the right. The scale is always 0 to 1, so rows compare."""
    bars = ("·" if v is None else _BARS[min(int(v * 8), 7)] for v in values[-length:])
    return "".join(bars).rjust(length, "·")
