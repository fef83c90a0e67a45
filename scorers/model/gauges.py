"""A model's gauges, and thresholds on them that Python and Prometheus judge alike."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from fleetpulse.schemas.settings.scoring import ScoringSettings

F = TypeVar("F", contravariant=True)
"""The figures that a gauge reads."""

Reading = float | Mapping[str, float | None] | None
Limit = float | Callable[[ScoringSettings], float]
Comparison = Literal["==", ">=", ">", "<"]

MARGIN = 1e-9
"""A figure is above or below a limit only by more than this, which is float noise."""

_HOLDS: dict[Comparison, Callable[[float, float], bool]] = {
    "==": operator.eq,
    ">=": operator.ge,
    ">": lambda value, limit: value > limit + MARGIN,
    "<": lambda value, limit: value < limit - MARGIN,
}


@dataclass(frozen=True, eq=False)
class Gauge(Generic[F]):
    name: str
    """Exported after `fleetpulse_agent_` or `fleetpulse_tenant_`."""
    help: str
    read: Callable[[F, ScoringSettings], Reading]
    """One value, or one for each value of `label`. None is unknown, and has no series."""
    label: str | None = None

    def is_on(self, only: str | None = None) -> "Threshold[F]":
        return Threshold(self, "==", 1, only)

    def at_least(self, limit: Limit, only: str | None = None) -> "Threshold[F]":
        return Threshold(self, ">=", limit, only)

    def above(self, limit: Limit, only: str | None = None) -> "Threshold[F]":
        return Threshold(self, ">", limit, only)

    def below(self, limit: Limit, only: str | None = None) -> "Threshold[F]":
        return Threshold(self, "<", limit, only)


@dataclass(frozen=True)
class Threshold(Generic[F]):
    gauge: Gauge[F]
    comparison: Comparison
    limit: Limit
    only: str | None
    """The one value of the gauge's label to look at. Without it, each is judged by itself."""

    def value(self, settings: ScoringSettings) -> float:
        return self.limit(settings) if callable(self.limit) else self.limit

    def crossed(self, figures: F, settings: ScoringSettings) -> list[str | None]:
        """The label values at which it is crossed: `[None]` if it has no choice of them."""
        reading = self.gauge.read(figures, settings)
        holds, limit = _HOLDS[self.comparison], self.value(settings)
        if not (reading is None or isinstance(reading, (int, float))):
            if self.only is None:
                return [k for k, each in reading.items() if each is not None and holds(each, limit)]
            reading = reading.get(self.only)
        return [None] if reading is not None and holds(reading, limit) else []


def crossed(
    thresholds: Iterable[Threshold[F]], figures: F, settings: ScoringSettings
) -> list[str | None]:
    """The first threshold's label values, if all are crossed. With none, that is `[None]`."""
    labels: list[str | None] = []
    for threshold in thresholds:
        if not (found := threshold.crossed(figures, settings)):
            return []
        labels = labels or found
    return labels or [None]


def one_of(states: Iterable[str], state: str | None) -> dict[str, float] | None:
    """A 0/1 series for each state, or none while the subject is in none of them."""
    flags: dict[str, float] = {each: each == state for each in states}
    return flags if state in flags else None
