"""The SWARM regime of an agent or a tenant: its label, its event, and what to do about it."""

from typing import NamedTuple

from msgspec import Struct, field

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.labels import (
    DOUBT,
    UNKNOWN,
    ConfirmedLabel,
    News,
    clear,
    variance_of_mean,
)
from fleetpulse.scorers.core.maths import settled
from fleetpulse.scorers.core.words import words
from fleetpulse.scorers.model import Context
from fleetpulse.scorers.swarm.sums import Measure, Sums, SwarmFigures


class SwarmCard(SwarmFigures):
    regime: str
    responses: list[str]


class _Trouble(NamedTuple):
    figure: Measure
    meaning: str
    response: str


_TROUBLES = {
    "adverse": _Trouble(
        "quality_gap",
        "the interactions that get accepted are worse than the rejected ones",
        "transaction taxes and staking",
    ),
    "chaotic": _Trouble(
        "incoherence",
        "the same decision gets different answers",
        "self-ensembles and friction",
    ),
    "toxic": _Trouble(
        "toxicity",
        "too many of the accepted interactions are harmful",
        "circuit breakers and audits",
    ),
}


def swarm_card(sums: Sums, settings: ScoringSettings) -> SwarmCard | None:
    if sums.empty:
        return None
    troubles = _holding(_excesses(sums, settings))
    regime = _regime(sums, troubles, settings)
    responses = [] if regime == UNKNOWN else [_TROUBLES[name].response for name in troubles]
    return {**sums.figures(), "regime": regime, "responses": responses}


class RegimeWatch(Struct, array_like=True, gc=False):
    """Announces a new regime once one of the three troubles has clearly come or gone.

    Asking that of all three would let a gap that hovers at 0 hide a leap in toxicity.
    """

    told: ConfirmedLabel = field(default_factory=ConfirmedLabel)
    troubles: list[str] = field(default_factory=list)
    """Those that held when the regime was last told."""

    def check(self, sums: Sums, time: int, ctx: Context) -> None:
        excesses = _excesses(sums, ctx.settings)
        troubles = _holding(excesses)
        regime = _regime(sums, troubles, ctx.settings)
        if self.told.label == UNKNOWN:
            self.troubles = troubles
        elif regime == self.told.label:
            return
        sure = any(
            name not in excesses or clear(abs(excesses[name]), _variance(name, sums, ctx), ctx)
            for name in set(troubles).symmetric_difference(self.troubles)
        )
        if self.told.changes_to(regime, sure=sure):
            self.told.announce(regime, self._news(troubles, sums.figures(), ctx), time, ctx)
            self.troubles = troubles

    def _news(self, troubles: list[str], figures: SwarmFigures, ctx: Context) -> News:
        if not troubles:
            summary = f"{ctx.name}'s SWARM regime is healthy, no longer {self.told.label}"
            value = figures[_TROUBLES[self.told.label].figure]
            return News("swarm.regime", summary, value, figures)
        # All are named, since the one that gives the label need not be the one that moved.
        held = [_TROUBLES[name] for name in troubles]
        reasons = "; ".join(
            f"{meaning} ({words(figure)} {figures[figure]:.2f}), so consider {response}"
            for figure, meaning, response in held
        )
        summary = f"{ctx.name}'s SWARM regime is {troubles[0]}: {reasons}"
        return News("swarm.regime", summary, figures[held[0].figure], figures)


def _excesses(sums: Sums, settings: ScoringSettings) -> dict[str, float]:
    """How far each known figure is on the wrong side of its threshold, gravest trouble first."""
    excesses = {}
    if (gap := sums.quality_gap) is not None:
        excesses["adverse"] = settings.swarm_adverse - gap
    if sums.graded:
        excesses["chaotic"] = sums.incoherence / sums.graded - settings.swarm_chaotic
    if (toxicity := sums.toxicity) is not None:
        excesses["toxic"] = toxicity - settings.swarm_toxic
    return excesses


def _holding(excesses: dict[str, float]) -> list[str]:
    return [name for name, excess in excesses.items() if excess > 0 and settled(excess)]


def _regime(sums: Sums, troubles: list[str], settings: ScoringSettings) -> str:
    if sums.interactions < settings.swarm_min_interactions:
        return UNKNOWN
    return troubles[0] if troubles else "healthy"


def _variance(trouble: str, sums: Sums, ctx: Context) -> float:
    """The squared standard error of the figure behind a trouble."""
    if trouble == "chaotic":
        # A decision's incoherence is mostly 0 or 1, so the mean varies as a proportion does.
        rate = min(sums.incoherence / sums.graded, ctx.settings.swarm_chaotic)
        return (rate * (1 - rate) + DOUBT / sums.graded) / sums.graded
    variance = variance_of_mean(sums.accepted, sums.accepted_p, sums.accepted_p_squared)
    if trouble == "adverse":
        variance += variance_of_mean(sums.rejected, sums.rejected_p, sums.rejected_p_squared)
    return variance
