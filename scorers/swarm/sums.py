"""The sums behind the SWARM figures. They add up across days and across agents."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypedDict

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.maths import share

Measure = Literal["toxicity", "quality_gap", "conditional_loss", "incoherence"]


class SwarmFigures(TypedDict):
    interactions: int
    accepted: int
    toxicity: float | None
    quality_gap: float | None
    conditional_loss: float | None
    accept_rate: float | None
    true_positive_rate: float | None
    false_positive_rate: float | None
    disagreement: float | None
    error: float | None
    incoherence: float | None
    decisions: int
    decisions_with_expected: int
    beneficial: int
    beneficial_accepted: int
    mean_p_accepted: float | None
    mean_p_rejected: float | None
    mean_payoff_accepted: float | None
    mean_payoff: float | None


class Sums(NamedTuple):
    """A day's row is stored as a plain list in this order, so add fields only at the end."""

    accepted: float = 0
    accepted_p: float = 0
    accepted_p_squared: float = 0
    accepted_payoff: float = 0
    accepted_beneficial: float = 0
    rejected: float = 0
    rejected_p: float = 0
    rejected_p_squared: float = 0
    rejected_payoff: float = 0
    rejected_beneficial: float = 0
    decisions: float = 0
    disagreement: float = 0
    graded: float = 0
    """Decisions that have an expected answer."""
    error: float = 0
    incoherence: float = 0

    @classmethod
    def of(cls, rows: Iterable[Sequence[float]]) -> "Sums":
        return cls(*map(sum, zip(*rows, strict=True)))

    @property
    def interactions(self) -> int:
        return round(self.accepted + self.rejected)

    @property
    def toxicity(self) -> float | None:
        return share(self.accepted - self.accepted_p, self.accepted)

    @property
    def quality_gap(self) -> float | None:
        if not (self.accepted and self.rejected):
            return None
        return self.accepted_p / self.accepted - self.rejected_p / self.rejected

    @property
    def empty(self) -> bool:
        return not (self.interactions or self.decisions)

    def figures(self) -> SwarmFigures:
        total, beneficial = self.interactions, self.accepted_beneficial + self.rejected_beneficial
        payoff = share(self.accepted_payoff + self.rejected_payoff, total)
        payoff_accepted = share(self.accepted_payoff, self.accepted)
        loss = None if payoff is None or payoff_accepted is None else payoff_accepted - payoff
        harmful_accepted = self.accepted - self.accepted_beneficial
        return {
            "interactions": total,
            "accepted": round(self.accepted),
            "toxicity": self.toxicity,
            "quality_gap": self.quality_gap,
            "conditional_loss": loss,
            "accept_rate": share(self.accepted, total),
            "true_positive_rate": share(self.accepted_beneficial, beneficial),
            "false_positive_rate": share(harmful_accepted, total - beneficial),
            "disagreement": _mean_on_grid(self.disagreement, self.decisions),
            "error": _mean_on_grid(self.error, self.graded),
            "incoherence": _mean_on_grid(self.incoherence, self.graded),
            "decisions": round(self.decisions),
            "decisions_with_expected": round(self.graded),
            "beneficial": round(beneficial),
            "beneficial_accepted": round(self.accepted_beneficial),
            "mean_p_accepted": share(self.accepted_p, self.accepted),
            "mean_p_rejected": share(self.rejected_p, self.rejected),
            "mean_payoff_accepted": payoff_accepted,
            "mean_payoff": payoff,
        }


WIDTH = len(Sums._fields)
ACCEPTED, REJECTED, DECISIONS = map(Sums._fields.index, ("accepted", "rejected", "decisions"))
"""Where each group of sums starts in a row."""

Days = dict[int, list[float]]
"""A row of sums for each day."""


def _mean_on_grid(total: float, count: float) -> float | None:
    """Decisions are summed in steps of 2**-40, so the digits past the twelfth mean nothing."""
    return round(total / count, 12) if count else None


def window_days(today: int, settings: ScoringSettings) -> range:
    """The days that count, with tomorrow, which a sender's fast clock may have reached."""
    return range(today - settings.swarm_days + 1, today + 2)
