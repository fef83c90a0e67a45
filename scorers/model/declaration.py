"""All that a model shows to the world, declared once.

The scorecard, `/metrics`, the alert rules, the dashboards, the report, the page and `backtest`
read this, and know no model by name.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from fleetpulse.scorers.model import View
from fleetpulse.scorers.model.concerns import Concern
from fleetpulse.scorers.model.gauges import Gauge, crossed

S = TypeVar("S")
F = TypeVar("F")
C = TypeVar("C")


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
        """The concerns whose thresholds a card crosses, less those that a graver one inhibits."""
        held = [each for each in self.concerns if crossed(each.when, card, view.settings)]
        alerts = {each.alert for each in held if each.alert}
        return (each for each in held if not (each.alert and each.alert.inhibited_by in alerts))
