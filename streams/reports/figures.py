"""Numbers, times and lists as a reader wants them."""

from collections.abc import Sequence

from fleetpulse.scorers.core.words import UNKNOWN, listed
from fleetpulse.scorers.incidents.tools import ToolCard
from fleetpulse.scorers.tenant.cards import TenantCard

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


def brief_count(count: int) -> str:
    """For a narrow column: 9,999, 12k, 3.4M."""
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= max(size, 10_000):
            return f"{count / size:.{int(count < 10 * size)}f}{unit}"
    return f"{count:,}"


def failing_tools(tenant: TenantCard) -> list[tuple[str, ToolCard]]:
    """The few with the most errors, of those with more than one."""
    tools = [
        (name, card) for name, card in (tenant.get("tools") or {}).items() if card["errors"] > 1
    ]
    return sorted(tools, key=lambda each: (-each[1]["errors"], each[0]))[:5]
