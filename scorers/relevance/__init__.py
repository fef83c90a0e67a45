"""Relevance (RS): whether an agent still earns its place on the roster.

A blend of usage, affinity, feedback and freshness, each from 0 to 100. From the Darwin skill of
simota/agent-skills; the scale of usage, and the window and floor of feedback, are ours.
"""

from collections.abc import Mapping
from typing import Literal, Protocol, TypedDict

from msgspec import Struct

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.maths import blend, quantile, share, whole
from fleetpulse.scorers.model import Context
from fleetpulse.scorers.relevance.affinity import Situation, affinity_score, phase_fit, type_fit
from fleetpulse.scorers.relevance.usage import Usage

Part = Literal["usage", "affinity", "feedback", "freshness"]


class RelevanceFigures(TypedDict):
    score: float | None
    status: str | None
    usage: float | None
    affinity: float | None
    feedback: float
    freshness: float | None


class RelevanceEvidence(TypedDict):
    invocations: list[int]
    full_usage: float | None
    days_since_invoked: int | None
    phase: str | None
    phase_fit: float | None
    project_type: str | None
    type_fit: float | None
    feedback: list[int]
    days_since_refreshed: int | None
    in_regular_use: bool


class RelevanceCard(RelevanceFigures):
    evidence: RelevanceEvidence


def part_weights(settings: ScoringSettings) -> dict[Part, float]:
    return {
        "usage": settings.rs_usage_weight,
        "affinity": settings.rs_affinity_weight,
        "feedback": settings.rs_feedback_weight,
        "freshness": settings.rs_freshness_weight,
    }


def raw_usage(usage: Usage, today: int, settings: ScoringSettings) -> float:
    """Nested windows, so an invocation counts less as it ages."""
    invocations = usage.invocations
    return (
        settings.rs_usage_30d_weight * invocations.total(today, 30)
        + settings.rs_usage_60d_weight * invocations.total(today, 60)
        + settings.rs_usage_90d_weight * invocations.total(today, 90)
    )


class Yardstick(Struct, frozen=True):
    """What one tenant's agents are measured against on one day."""

    today: int
    situation: Situation
    full_usage: float | None
    """The raw usage that scores 100."""
    settings: ScoringSettings

    @classmethod
    def of(
        cls,
        roster: Mapping[str, Usage],
        today: int,
        situation: Situation,
        settings: ScoringSettings,
    ) -> "Yardstick":
        raws = (raw_usage(usage, today, settings) for usage in roster.values())
        full_usage = quantile(sorted(filter(None, raws)), settings.rs_usage_quantile)
        return cls(today, situation, full_usage, settings)

    def card(self, usage: Usage) -> RelevanceCard:
        return {**self.scores(usage), "evidence": self._evidence(usage)}

    def scores(self, usage: Usage) -> RelevanceFigures:
        settings = self.settings
        used = share(100 * raw_usage(usage, self.today, settings), self.full_usage or 0)
        used = used and min(100.0, used)
        fit = affinity_score(usage, self.situation, settings)
        heard = self._feedback(usage)
        feedback = settings.rs_default_feedback if heard is None else heard
        freshness = self._freshness(usage)
        score = None
        if (used, fit, heard, freshness) != (None, None, None, None):
            parts = used, fit, feedback, freshness
            score = blend(zip(parts, part_weights(settings).values(), strict=True))
        return {
            "score": score,
            "status": None if score is None else _status(score, settings),
            "usage": used,
            "affinity": fit,
            "feedback": feedback,
            "freshness": freshness,
        }

    def _evidence(self, usage: Usage) -> RelevanceEvidence:
        """What the parts were worked out from."""
        today, situation, settings = self.today, self.situation, self.settings
        invoked = usage.invoked_day
        return {
            "invocations": [usage.invocations.total(today, days) for days in (30, 60, 90)],
            "full_usage": self.full_usage,
            "days_since_invoked": None if invoked is None else max(0, today - invoked),
            "phase": situation.phase,
            "phase_fit": phase_fit(usage, situation.phase, settings),
            "project_type": situation.project_type,
            "type_fit": type_fit(usage, situation.project_type, settings),
            "feedback": list(usage.feedback.totals(today, 90)),
            "days_since_refreshed": self._days_since_refreshed(usage),
            "in_regular_use": usage.is_missed,
        }

    def _feedback(self, usage: Usage) -> float | None:
        positive, neutral, negative = usage.feedback.totals(self.today, 90)
        net = max(0.0, positive - self.settings.rs_negative_factor * negative)
        return share(100 * net, positive + neutral + negative)

    def _freshness(self, usage: Usage) -> float | None:
        age = self._days_since_refreshed(usage)
        return None if age is None else max(0.0, 100 - self.settings.rs_freshness_per_day * age)

    def _days_since_refreshed(self, usage: Usage) -> int | None:
        days = [day for day in (usage.journal_day, usage.skill_day) if day is not None]
        return max(0, self.today - max(days)) if days else None


def _status(score: float, settings: ScoringSettings) -> str:
    for status, least in (
        ("active", settings.rs_active),
        ("stable", settings.rs_stable),
        ("dormant", settings.rs_dormant),
        ("declining", settings.rs_declining),
    ):
        if whole(score) >= least:
            return status
    return "sunset"


class Standing(Struct, frozen=True, omit_defaults=True, gc=False):
    """What was said of an agent at the last day's end."""

    status: str | None = None
    unused: bool = False


class _Agent(Protocol):
    """What relevance needs of a tenant's summary of an agent."""

    first_seen: int

    @property
    def roster_usage(self) -> Usage | None: ...


def end_day(before: Standing, summary: _Agent, yardstick: Yardstick, ctx: Context) -> Standing:
    """Raise what has changed for one agent since the day before."""
    usage = summary.roster_usage
    if usage is None:
        return Standing()
    midnight = (yardstick.today + 1) * DAY_MS
    card = yardstick.scores(usage)
    score, status = card["score"], card["status"] or before.status
    if score is not None and before.status and status != before.status:
        ctx.emit(
            "relevance.changed",
            midnight,
            f"{ctx.name}'s relevance went from {before.status} to {status} (RS {whole(score)})",
            change=(before.status, status),
            value=score,
            details={part: card[part] for part in part_weights(ctx.settings)},
        )
    since = summary.first_seen // DAY_MS if usage.invoked_day is None else usage.invoked_day
    idle_days = yardstick.today - since
    unused = idle_days >= ctx.settings.rs_unused_days
    if unused and not before.unused and (usage.profiled or not usage.attended):
        ctx.emit(
            "relevance.unused",
            midnight,
            f"{ctx.name} has not been invoked for {idle_days} days; is it still needed?",
            value=float(idle_days),
            trigger="ET-03",
        )
    return Standing(status, unused)
