"""Development or drift: whether an agent's predictions are getting better or worse.

The question is from the evaluation framework of v2-io/agentic-systems. The test and the
thresholds are ours.
"""

import math
from statistics import fmean
from typing import ClassVar, TypedDict

from msgspec import field

from fleetpulse.schemas.actions import Prediction, Retrospective, Surprise
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.days import DayCounts
from fleetpulse.scorers.core.labels import ConfirmedLabel, News
from fleetpulse.scorers.core.maths import settled, share
from fleetpulse.scorers.core.packed import floats, insert_beneath, push, push_beneath
from fleetpulse.scorers.core.past import is_history
from fleetpulse.scorers.mismatch import retrospectives
from fleetpulse.scorers.mismatch.retrospectives import RetrospectivesCard
from fleetpulse.scorers.mismatch.trajectory import RankTest, Trajectory
from fleetpulse.scorers.model import AgentModel, Context, View

_CONFIRMED, _REFUTED, _NOT_A_PROBABILITY = range(3)
_TRUSTED_DIGITS = 15
_SAYS = {
    "drifting": "are getting worse; check what has changed in its inputs or its surroundings",
    "developing": "are getting better",
    "stable": "have levelled off",
}


class SurpriseCard(TypedDict):
    levels: int
    mean: float
    trajectory: str
    test: RankTest | None
    self_reported: bool


class MismatchFigures(TypedDict):
    trajectory: str


class MismatchCard(MismatchFigures):
    predictions: int
    mean: float | None
    confirmed: float | None
    confirmable: int
    test: RankTest | None
    surprise: SurpriseCard | None
    retrospectives: RetrospectivesCard | None
    stagnating: bool | None


def mismatch_of(predicted: float, observed: float) -> float:
    """|observed − predicted|, without the digits that are only rounding error.

    That error grows with the values, so a rank test would take it for a trend.

    >>> mismatch_of(0.1 + 0.2, 0.3), mismatch_of(1e9, 1e9 + 0.1)
    (0.0, 0.1)
    """
    gap = abs(observed - predicted)
    if not gap:
        return gap
    size = max(abs(predicted), abs(observed))
    return round(gap, _TRUSTED_DIGITS - 1 - math.floor(math.log10(size)))


class Mismatch(AgentModel):
    kinds: ClassVar = (Prediction, Surprise, Retrospective)

    mismatches: bytearray = field(default_factory=bytearray)
    verdicts: bytearray = field(default_factory=bytearray)
    """A byte for each mismatch: whether its prediction was confirmed."""
    seen: int = 0
    """Not counting history, which goes beneath these. Events are judged without it."""
    told: ConfirmedLabel = field(default_factory=ConfirmedLabel)
    surprises: bytearray = field(default_factory=bytearray)
    looks_back: DayCounts | None = None
    predicted_at: int = 0
    surprised_at: int = 0
    surprises_seen: int = 0

    def __post_init__(self) -> None:
        self.surprises_seen = self.surprises_seen or len(floats(self.surprises))

    @property
    def open_event(self) -> str | None:
        return self.told.opened

    def apply(self, action: Prediction | Surprise | Retrospective, ctx: Context) -> None:
        if isinstance(action, Prediction):
            self._predict(action, ctx)
        elif isinstance(action, Surprise):
            self._surprise(action, ctx.settings)
        else:
            self.looks_back = retrospectives.count(self.looks_back, action)

    def figures(self, view: View) -> MismatchFigures:
        return {"trajectory": Trajectory.of(floats(self.mismatches), view.settings).label}

    def card(self, view: View) -> MismatchCard | None:
        looks_back = retrospectives.card(self.looks_back, view) if self.looks_back else None
        if not (self.mismatches or self.surprises or looks_back):
            return None
        values = floats(self.mismatches)
        trajectory = Trajectory.of(values, view.settings)
        confirmed = self.verdicts.count(_CONFIRMED)
        confirmable = confirmed + self.verdicts.count(_REFUTED)
        return {
            "predictions": len(values),
            "mean": fmean(values) if values else None,
            "confirmed": share(confirmed, confirmable),
            "confirmable": confirmable,
            "trajectory": trajectory.label,
            "test": trajectory.evidence(values),
            "surprise": self._surprise_card(view),
            "retrospectives": looks_back,
            "stagnating": retrospectives.stagnating(looks_back, trajectory.label, view.settings),
        }

    def _predict(self, action: Prediction, ctx: Context) -> None:
        settings = ctx.settings
        predicted, observed = float(action.predicted), float(action.observed)
        mismatch = mismatch_of(predicted, observed)
        verdict = _NOT_A_PROBABILITY
        if 0 <= predicted <= 1 and 0 <= observed <= 1:
            verdict = _CONFIRMED if settled(mismatch) < settings.mismatch_confirmed else _REFUTED
        if action.time >= self.predicted_at:
            self.predicted_at = action.time
        elif is_history(action.time, self.predicted_at, settings):
            push_beneath(self.mismatches, mismatch, self.seen, settings.mismatch_window)
            insert_beneath(self.verdicts, bytes([verdict]), self.seen, settings.mismatch_window)
            return
        push(self.mismatches, mismatch, settings.mismatch_window)
        self.verdicts.append(verdict)
        del self.verdicts[: -settings.mismatch_window]
        self.seen += 1
        if (
            self.seen % settings.trajectory_check_every == 0
            or self.seen == settings.mismatch_min_predictions
        ):
            self._check(action.time, ctx)

    def _surprise(self, action: Surprise, settings: ScoringSettings) -> None:
        if action.time >= self.surprised_at:
            self.surprised_at = action.time
        elif is_history(action.time, self.surprised_at, settings):
            push_beneath(
                self.surprises, action.level, self.surprises_seen, settings.mismatch_window
            )
            return
        push(self.surprises, action.level, settings.mismatch_window)
        self.surprises_seen += 1

    def _check(self, time: int, ctx: Context) -> None:
        settings, values = ctx.settings, floats(self.mismatches)[-self.seen :]
        trajectory = Trajectory.of(values, settings)
        label, z = trajectory.label, trajectory.z
        lingering = z if self.told.label == "drifting" else -z
        if self.told.changes_to(
            label,
            sure=label != "stable" and abs(z) >= settings.trajectory_event_z,
            calm=label == "stable" and lingering < settings.trajectory_calm_z,
            needed=settings.trajectory_calm_checks,
        ) and (test := trajectory.evidence(values)):
            summary = (
                f"{ctx.name}'s predictions {_SAYS[label]} (mean mismatch {test['older_mean']:.3g}, "
                f"then {test['newer_mean']:.3g}, over the last {len(values)})"
            )
            news = News("mismatch.trajectory", summary, fmean(values), test)
            self.told.announce(label, news, time, ctx)

    def _surprise_card(self, view: View) -> SurpriseCard | None:
        if not (levels := floats(self.surprises)):
            return None
        trajectory = Trajectory.of(levels, view.settings)
        return {
            "levels": len(levels),
            "mean": fmean(levels),
            "trajectory": trajectory.label,
            "test": trajectory.evidence(levels),
            "self_reported": True,
        }
