"""All that a model shows to the world, declared once.

The scorecard, `/metrics`, the alert rules, the dashboards, the report, the page and `backtest`
read this, and know no model by name.
"""

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.incidents.evidence import EvidenceCard
from fleetpulse.scorers.model import View

F = TypeVar("F", contravariant=True)
"""The figures that a gauge reads."""

Reading = float | Mapping[str, float | None] | None
Limit = float | str
"""A number, or the name of a setting."""
Comparison = Literal["==", ">=", ">", "<"]

MARGIN = 1e-9
"""A figure is above or below a limit only by more than this, which is float noise."""

_HOLDS: dict[Comparison, Callable[[float, float], bool]] = {
    "==": operator.eq,
    ">=": operator.ge,
    ">": lambda value, limit: value > limit + MARGIN,
    "<": lambda value, limit: value < limit - MARGIN,
}
C = TypeVar("C", contravariant=True)
"""The card that a reason is written from."""

Urgency = Literal["bad", "warn", "plain"]
S = TypeVar("S")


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
        return getattr(settings, self.limit) if isinstance(self.limit, str) else self.limit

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


@dataclass(frozen=True, eq=False)
class Alert:
    """How a concern reaches the person on call. Its rule is generated, and `backtest` plays it."""

    name: str
    summary: str
    description: str
    """May hold `{who}`, `{tenant}`, `{label}`, `{s.any_setting}`, and the value as `{value}`,
    `{count}`, `{percent}` or `{duration}`."""
    severity: Literal["warning", "critical"] = "warning"
    once: Sequence[Threshold[Any]] = ()
    """What it waits for, beyond the concern itself."""
    for_minutes: int = 0
    keep_firing_minutes: int = 0
    inhibited_by: "Alert | None" = None
    """While that one's concern holds, this one's goes unreported too."""
    value: Gauge[Any] | None = None
    """By default, the gauge of the concern's first threshold."""
    record: str | None = None
    """The recorded series after `fleetpulse:`. By default, its name in snake case."""


class Case(NamedTuple):
    severity: float
    """Orders the cases of one concern, the greatest first. It is kept until the subject changes."""
    reason: str
    since: str | None = None
    """By default, the time of the event that has the concern's name."""
    evidence: Sequence[EvidenceCard] = ()
    """By default, what `incidents.citing` finds."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Concern(Generic[F, C]):
    name: str
    """For programs: the type of the event that opens it, if it has one of its own."""
    title: str
    urgency: Urgency = "warn"
    when: Sequence[Threshold[F]] = ()
    """It holds while all are crossed. They must give the same on the card as on the figures."""
    cases: Callable[[C, View], Iterable[Case]]
    """The reasons, asked for once `when` holds. With no thresholds, this alone decides."""
    next_step: str
    alert: Alert | None = None
    badge: str | None = None
    """What the page says in place of the agent's state."""
    brief: Callable[[C, View], str] | None = None
    """What `score` says after the agent's name. By default, its title and reason."""
    explained: bool = False
    """Whether `explain` tells more."""

    def alerting(self, figures: F, settings: ScoringSettings) -> list[str | None]:
        """The label values for which its alert's expression holds."""
        return crossed((*self.when, *self.alert.once), figures, settings) if self.alert else []


class Shown(NamedTuple):
    value: str
    note: str
    """The evidence behind the value."""


@dataclass(frozen=True)
class Field(Generic[C]):
    """A tile on an agent's page."""

    label: str
    show: Callable[[C], Shown | None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Generic[S, F, C]):
    """S is an `AgentModel` or the `Tenant`. F and C are typed dicts, and None is no evidence."""

    key: str
    """Its section of the scorecard. For an agent's model, its field in `AgentState` too."""
    card: Callable[[S, View], C | None]
    figures: Callable[[S, View], F | None]
    """The part of the card that gauges read. It is worked out for every subject at each scrape."""
    slow: bool = False
    """The figures are too expensive for that, so they are refreshed in rotation."""
    alarm: Callable[[S, View], Hashable] | None = None
    """Of a slow model: a cheap value that settles its alerts. A change refreshes it at once."""
    gauges: Sequence[Gauge[F]] = ()
    concerns: Sequence[Concern[F, C]] = ()
    """The most urgent first."""
    field: Field[C] | None = None
    rule_group: str | None = None
    """In the Prometheus rules. By default, the key."""

    def holding(self, card: Any, view: View) -> Iterator[Concern[F, C]]:
        """The concerns whose thresholds a card crosses."""
        return (each for each in self.concerns if crossed(each.when, card, view.settings))
