"""How well an agent suits its project's phase and type. From the Darwin skill."""

from collections.abc import Mapping

from msgspec import Struct

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.maths import blend
from fleetpulse.scorers.model import Context
from fleetpulse.scorers.relevance.usage import Usage

_AGENTS_AN_EVENT = 500  # keeps the event under Kafka's record limit, whatever the names


class Situation(Struct, frozen=True, gc=False):
    """What affinity is measured against."""

    phase: str | None
    project_type: str | None


class Recalculation(Struct, gc=False):
    """An ET-01 that is still to be followed by its `affinity.recalculated`."""

    cause: str
    time: int
    situation: Situation


def phase_fit(usage: Usage, phase: str | None, settings: ScoringSettings) -> float | None:
    if phase is None or (usage.dominant_phases is None and usage.supporting_phases is None):
        return None
    if phase in (usage.dominant_phases or ()):
        return 1.0
    if phase in (usage.supporting_phases or ()):
        return settings.rs_phase_supporting
    return settings.rs_phase_other


def type_fit(usage: Usage, project_type: str | None, settings: ScoringSettings) -> float | None:
    if project_type is None or usage.type_affinity is None:
        return None
    level = usage.type_affinity.get(project_type.casefold()) or usage.type_affinity.get("*", "low")
    return {"high": 1.0, "medium": settings.rs_type_medium, "low": settings.rs_type_low}[level]


def affinity_score(usage: Usage, situation: Situation, settings: ScoringSettings) -> float | None:
    """From 0 to 100."""
    fit = blend(
        [
            (phase_fit(usage, situation.phase, settings), settings.rs_phase_weight),
            (type_fit(usage, situation.project_type, settings), settings.rs_type_weight),
        ]
    )
    return None if fit is None else 100 * fit


def announce(
    recalculation: Recalculation,
    roster: Mapping[str, Usage],
    everyone: ScoringSettings,
    ctx: Context,
) -> None:
    """Raise `affinity.recalculated`: one event, or several parts for a large roster."""
    situation, names = recalculation.situation, sorted(roster)
    starts = range(0, len(names) or 1, _AGENTS_AN_EVENT)
    for part, start in enumerate(starts, 1):
        ctx.emit(
            "affinity.recalculated",
            recalculation.time,
            f"{ctx.name}: the affinity of {len(names)} agent{'s' * (len(names) != 1)} "
            f"was recalculated for the {situation.phase} phase",
            change=(None, situation.phase),
            value=float(len(names)),
            details={
                "affinity": {
                    name: affinity_score(
                        roster[name], situation, everyone.of(ctx.subject.tenant, name)
                    )
                    for name in names[start : start + _AGENTS_AN_EVENT]
                },
                "cause": recalculation.cause,
                "part": part,
                "parts": len(starts),
            },
        )
