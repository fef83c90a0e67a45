"""Numbers, times and lists as a reader wants them."""

from collections.abc import Sequence

from fleetpulse.scorers.core.words import UNKNOWN, listed

_BARS = "▁▂▃▄▅▆▇█"


def figure(value: float | None, places: int = 2) -> str:
    return UNKNOWN if value is None else f"{value:z.{places}f}"


def exact(value: float | None) -> str:
    """Enough digits to calculate with: `0.4`, `28.8571`."""
    if value is None:
        return UNKNOWN
    if 0.01 <= abs(value) < 1e12:
        return f"{value:.4f}".rstrip("0").rstrip(".")
    return f"{value:z.4g}"


def operand(value: float | None) -> str:
    """`exact`, and safe to put after a minus sign."""
    return f"({exact(value)})" if value and value < 0 else exact(value)


def some(names: Sequence[str], most: int = 5) -> str:
    """`a, b and 1,200 more`."""
    more = [f"{len(names) - most:,} more"] if len(names) > most else []
    return listed([*names[:most], *more])


def sparkline(values: Sequence[float | None], length: int) -> str:
    """The last values, newest on the right. The scale is always 0 to 1, so rows compare."""
    bars = ("·" if v is None else _BARS[min(int(v * 8), 7)] for v in values[-length:])
    return "".join(bars).rjust(length, "·")
