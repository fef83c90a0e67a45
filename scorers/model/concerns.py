"""What can be wrong with an agent or a tenant: when it holds, why, and what to do."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.model import View
from fleetpulse.scorers.model.gauges import F, Gauge, Threshold, crossed

C = TypeVar("C", contravariant=True)
"""The card that a reason is written from."""

Urgency = Literal["bad", "warn", "plain"]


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
    """Orders the cases of one concern, the greatest first."""
    reason: str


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
    """What `score` says after the agent's name."""
    explained: bool = False
    """Whether `explain` tells more."""

    def alerting(self, figures: F, settings: ScoringSettings) -> list[str | None]:
        """The label values for which its alert's expression holds."""
        return crossed((*self.when, *self.alert.once), figures, settings) if self.alert else []
