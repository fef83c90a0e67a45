"""The five dimensions of ecosystem fitness, each from 0 to 100 and a blend of its parts."""

from collections.abc import Sequence

from msgspec import Struct

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.days import MAX_WINDOW_DAYS
from fleetpulse.scorers.core.maths import blend, share
from fleetpulse.scorers.core.task_types import task_type_key
from fleetpulse.scorers.efs.evidence import Evidence, ProjectFacts
from fleetpulse.scorers.lifecycle import PhaseChange
from fleetpulse.scorers.relevance.usage import Usage

_ACTIVE_DAYS = 30


class Dimension(Struct, frozen=True):
    score: float | None
    parts: dict[str, float | None]


class Ecosystem(Struct, frozen=True, kw_only=True):
    """A tenant on one day, as fitness sees it."""

    today: int
    evidence: Evidence
    project: ProjectFacts
    last_change: PhaseChange | None
    everyone: Sequence[Usage]
    roster: Sequence[Usage]
    settings: ScoringSettings

    def dimensions(self) -> dict[str, Dimension]:
        return {
            "coverage": self._coverage(),
            "coherence": self._coherence(),
            "activity": self._activity(),
            "quality": self._quality(),
            "adaptability": self._adaptability(),
        }

    def uncovered(self) -> list[str]:
        """The types of task that came up, and that no agent was invoked for."""
        needs = self._needs()
        served = self._served() if needs else set()
        return sorted(name for name in needs if task_type_key(name) not in served)

    def _coverage(self) -> Dimension:
        # Without a need, every type that is seen was invoked: the share could only be 100.
        covered = None
        if needs := set(map(task_type_key, self._needs())):
            served = self._served()
            covered = _percent(len(served), len(served | needs))
        return Dimension(covered, {"task_types": covered})

    def _coherence(self) -> Dimension:
        succeeded, *failed = self.evidence.chains.totals(self.today, MAX_WINDOW_DAYS)
        quality = self.evidence.handoff_quality(self.today)
        independent = self.project.topology == "independent"
        return self._blend(
            self.settings.efs_independent_cap if independent else 100,
            chains=_percent(succeeded, succeeded + sum(failed)),
            handoffs=quality and 100 * quality,
        )

    def _activity(self) -> Dimension:
        if all(usage.invoked_day is None for usage in self.everyone):
            return self._blend(100, invoked=None, target=None, journals=None)
        counts = [usage.invocations.total(self.today, _ACTIVE_DAYS) for usage in self.roster]
        invoked = [usage for usage, count in zip(self.roster, counts, strict=True) if count]
        weekly = _percent(
            sum(counts) * 7 / _ACTIVE_DAYS, self.project.weekly_invocation_target or 0
        )
        journalled = sum(self._within(usage.journal_day, _ACTIVE_DAYS) for usage in invoked)
        keeps_journals = any(usage.journal_day is not None for usage in self.roster)
        return self._blend(
            100,
            invoked=_percent(len(invoked), len(self.roster)),
            target=weekly and min(100.0, weekly),
            journals=_percent(journalled, len(invoked)) if keeps_journals else None,
        )

    def _quality(self) -> Dimension:
        settings, health = self.settings, self.project.health_score
        trend = self.evidence.uqs_trend(settings)
        heard = (usage.feedback for usage in self.everyone if usage.feedback.cells)
        feedback = [counts.totals(self.today, MAX_WINDOW_DAYS) for counts in heard]
        positive = _percent(sum(counts[0] for counts in feedback), sum(map(sum, feedback)))
        closed = bool(self.evidence.gate(settings))
        if health is None and (closed or trend or positive is not None):
            health = settings.efs_default_health  # which by itself is no evidence
        return self._blend(
            settings.efs_gate_cap if closed else 100,
            uqs=getattr(settings, f"efs_uqs_{trend}") if trend else None,
            feedback=positive,
            health=health,
        )

    def _adaptability(self) -> Dimension:
        updated, gaps = self.evidence.affinity_day, self.evidence.gaps.counts()
        return self._blend(
            100,
            affinity=self._fade(None if updated is None else self.today - updated),
            response=self._fade(self._response_days()),
            gaps=_percent(gaps["filled"], gaps.total()),
        )

    def _response_days(self) -> int | None:
        """From the last change of phase until an agent that is made for the new one was used."""
        change = self.last_change
        if change is None or not self._within(changed := change.time // DAY_MS, MAX_WINDOW_DAYS):
            return None
        suited = [usage for usage in self.roster if change.after in (usage.dominant_phases or ())]
        if not suited:
            return None
        firsts = (usage.invocations.first_from(changed) for usage in suited)
        return min([self.today, *(day for day in firsts if day is not None)]) - changed

    def _needs(self) -> list[str]:
        needs = self.evidence.needs.items()
        return [name for name, day in needs if self._within(day, MAX_WINDOW_DAYS)]

    def _served(self) -> set[int]:
        since = self.today - MAX_WINDOW_DAYS
        return {k for usage in self.everyone for k, day in usage.task_types.items() if day > since}

    def _within(self, day: int | None, days: int) -> bool:
        return day is not None and self.today - day < days

    def _fade(self, days: int | None) -> float | None:
        if days is None:
            return None
        return 100 * max(0.0, 1 - max(0, days) / self.settings.efs_fade_days)

    def _blend(self, cap: float, **parts: float | None) -> Dimension:
        score = blend((value, weight_of(name, self.settings)) for name, value in parts.items())
        return Dimension(None if score is None else float(min(score, cap)), parts)


def weight_of(name: str, settings: ScoringSettings) -> float:
    """The weight of a dimension, or of one of their parts."""
    weight: float = getattr(settings, f"efs_{name}_weight")
    return weight


def _percent(part: float, total: float) -> float | None:
    return share(100 * part, total)
