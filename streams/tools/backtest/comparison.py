"""One history under the defaults and under other settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.tools.backtest.firings import Firing, Firings, Series
from fleetpulse.streams.tools.backtest.watch import firings_of

DEFAULTS = ScoringSettings()

Kind = Literal["new", "gone", "earlier", "later"]


class Change(NamedTuple):
    kind: Kind
    series: Series
    start: int
    """Under the new settings; for one that is gone, under the defaults."""
    shift_ms: int = 0


class Total(NamedTuple):
    firings: int
    agents: int
    seconds: float


@dataclass(frozen=True)
class Backtest:
    start: int
    end: int
    changed: dict[str, object]
    defaults: Firings
    tried: Firings | None
    """None when no scoring setting differs."""
    over_cap: list[str]
    """Why each action was refused under the settings that were given."""
    over_default_cap: list[str]
    """The same under the defaults, if they differ."""

    @classmethod
    def of(cls, actions: Sequence[Action], settings: ScoringSettings, end: int) -> Self:
        """The actions are in time order, and there is at least one."""
        changed = settings.changed_scoring()
        changed.pop("trace_url", None)  # It moves no alert.
        start, (defaults, refused) = actions[0].time, firings_of(actions, DEFAULTS, end)
        if not changed:
            return cls(start, end, changed, defaults, None, refused, [])
        return cls(start, end, changed, defaults, *firings_of(actions, settings, end), refused)

    def total(self, firings: Firings, alert: str) -> Total:
        own = {series: spells for series, spells in firings.items() if series.alert == alert}
        spells = [spell for each in own.values() for spell in each]
        return Total(
            firings=len(spells),
            agents=len({(series.tenant, series.agent) for series in own if series.agent}),
            seconds=sum(min(spell.end, self.end) - spell.start for spell in spells) / SECOND_MS,
        )

    def changes(self) -> list[Change]:
        if self.tried is None:
            return []
        found = (
            change
            for series in self.defaults | self.tried
            for change in _compare(
                series, self.defaults.get(series, []), self.tried.get(series, [])
            )
        )
        return sorted(found, key=lambda change: change.start)


def _compare(series: Series, before: list[Firing], after: list[Firing]) -> Iterator[Change]:
    """Firings that overlap are one incident, seen twice. Each is paired at most once."""
    old_ones, new_ones = iter(before), iter(after)
    old, new = next(old_ones, None), next(new_ones, None)
    while old or new:
        if old and (not new or old.end <= new.start):
            yield Change("gone", series, old.start)
            old = next(old_ones, None)
        elif new and (not old or new.end <= old.start):
            yield Change("new", series, new.start)
            new = next(new_ones, None)
        elif old and new:
            if shift := new.start - old.start:
                yield Change("later" if shift > 0 else "earlier", series, new.start, shift)
            old, new = next(old_ones, None), next(new_ones, None)
