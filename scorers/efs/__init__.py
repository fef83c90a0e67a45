"""Ecosystem fitness (EFS): how well a whole fleet serves its project, from 0 to 100.

A blend of five dimensions, recorded at each day's end. A closed Quality gate caps one of them
and is always reported by itself, since a mean would hide it. From the Darwin skill of
simota/agent-skills.
"""

from typing import TypedDict

from msgspec import Struct, field

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.maths import blend, settled, share, whole
from fleetpulse.scorers.efs.dimensions import Dimension, Ecosystem, weight_of
from fleetpulse.scorers.efs.evidence import NAMED, ChainsCard
from fleetpulse.scorers.model import Context

ERROR_AMPLIFICATION = {
    "single": 1.0,
    "centralized": 4.4,
    "hybrid": 5.1,
    "decentralized": 7.8,
    "independent": 17.2,
}
GATE_REASONS = {"uqs_declining": "review scores are falling", "open_p0": "a p0 finding is open"}

_WEEK = 7


class UqsCard(TypedDict):
    cycles: list[float]
    trend: str | None


class FitnessCard(TypedDict):
    score: float | None
    grade: str | None
    evidence: float
    trend: str | None
    week_ago: float | None
    dimensions: dict[str, float | None]
    parts: dict[str, dict[str, float | None]]
    gate: list[str]
    open_p0: list[str]
    findings: dict[str, dict[str, int]] | None
    uqs: UqsCard
    uncovered: list[str]
    chains: ChainsCard | None
    topology: str | None
    error_amplification: float | None


class Fitness(Struct, kw_only=True, omit_defaults=True):
    records: list[tuple[int, float | None]] = field(default_factory=list)
    """The day and its closing score, for the last week and a day."""
    dropped: bool = False
    gate_closed: str | None = None
    """The id of the `efs.gate` event that closed it."""

    def end_day(self, ecosystem: Ecosystem, ctx: Context) -> None:
        day, settings = ecosystem.today, ctx.settings
        midnight = (day + 1) * DAY_MS
        dimensions = ecosystem.dimensions()
        score, before = _score(dimensions, settings), self._week_before(day)
        self.records = [*self.records[-_WEEK:], (day, score)]
        self._judge_gate(ecosystem, dimensions["quality"].score, midnight, ctx)
        if score is None or before is None or settled(before - score) < settings.efs_drop_points:
            self.dropped = False
        elif not self.dropped and _is_measured(dimensions):
            self.dropped = True
            ctx.emit(
                "efs.dropped",
                midnight,
                f"{ctx.name}'s ecosystem fitness fell from {whole(before)} to {whole(score)} "
                "in a week",
                value=score,
                trigger="ET-05",
                details={
                    "week_ago": before,
                    "dimensions": {name: each.score for name, each in dimensions.items()},
                },
            )

    def card(self, ecosystem: Ecosystem) -> FitnessCard | None:
        settings, evidence = ecosystem.settings, ecosystem.evidence
        topology = ecosystem.project.topology
        dimensions = ecosystem.dimensions()
        score, findings = _score(dimensions, settings), evidence.findings_card()
        if score is None and not (findings or topology or evidence.uqs):
            return None
        known = _known_weight(dimensions, settings)
        graded = known >= settings.efs_min_evidence
        before = self._week_before(ecosystem.today)
        return {
            "score": score,
            "grade": _grade(score, settings) if graded and score is not None else None,
            "evidence": known,
            "trend": _trend(score, before, settings),
            "week_ago": before,
            "dimensions": {name: each.score for name, each in dimensions.items()},
            "parts": {name: each.parts for name, each in dimensions.items()},
            "gate": evidence.gate(settings),
            "open_p0": evidence.open_p0(),
            "findings": findings,
            "uqs": {"cycles": list(evidence.uqs), "trend": evidence.uqs_trend(settings)},
            "uncovered": ecosystem.uncovered()[:NAMED],
            "chains": evidence.chains_card(ecosystem.today),
            "topology": topology,
            "error_amplification": ERROR_AMPLIFICATION[topology] if topology else None,
        }

    def _week_before(self, today: int) -> float | None:
        """Days go unrecorded only while they are all alike, so the record before stands in."""
        earlier = [score for day, score in self.records if day <= today - _WEEK]
        return earlier[-1] if earlier else None

    def _judge_gate(
        self, ecosystem: Ecosystem, quality: float | None, time: int, ctx: Context
    ) -> None:
        reasons = ecosystem.evidence.gate(ctx.settings)
        if bool(reasons) == bool(self.gate_closed):
            return
        because = " and ".join(GATE_REASONS[reason] for reason in reasons)
        event = ctx.emit(
            "efs.gate",
            time,
            f"{ctx.name}'s Quality gate " + (f"closed: {because}" if reasons else "is open again"),
            change=("open", "closed") if reasons else ("closed", "open"),
            value=quality,
            resolves=self.gate_closed,
            details={"reasons": reasons, "open_p0": ecosystem.evidence.open_p0()},
        )
        self.gate_closed = event if reasons else None


def _score(dimensions: dict[str, Dimension], settings: ScoringSettings) -> float | None:
    return blend((each.score, weight_of(name, settings)) for name, each in dimensions.items())


def _known_weight(dimensions: dict[str, Dimension], settings: ScoringSettings) -> float:
    weights = {name: weight_of(name, settings) for name in dimensions}
    known = sum(weights[name] for name, each in dimensions.items() if each.score is not None)
    return settled(share(known, sum(weights.values())) or 0.0)


def _is_measured(dimensions: dict[str, Dimension]) -> bool:
    """The share of agents that were invoked falls by itself, as one-off agents pile up."""
    parts = (part for each in dimensions.values() for part in each.parts.items())
    return any(value is not None and name != "invoked" for name, value in parts)


def _grade(score: float, settings: ScoringSettings) -> str:
    reached = (g for g in "SABCD" if whole(score) >= getattr(settings, f"efs_grade_{g.lower()}"))
    return next(reached, "F")


def _trend(score: float | None, before: float | None, settings: ScoringSettings) -> str | None:
    if score is None or before is None:
        return None
    if settled(abs(score - before)) < settings.efs_trend_points:
        return "flat"
    return "up" if score > before else "down"
