"""What a simulated project says about itself."""

from collections.abc import Iterator
from random import Random
from typing import Any

from fleetpulse.schemas import actions as kinds
from fleetpulse.schemas.actions import Signals, TenantAction
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.schemas.vocabulary import DIMENSIONS, PHASE_SIGNALS, Phase
from fleetpulse.streams.tools.demo.agent import TASK_TYPES

PROJECT_TYPE = "saas"
PAST_PHASES: tuple[Phase, ...] = ("genesis", "active_build", "stabilization")


def check(tenant: str, time: int, phase: Phase, rng: Random) -> Signals:
    """A lifecycle check with enough of one phase's signals to confirm it."""
    seen = rng.sample(PHASE_SIGNALS[phase], rng.randint(5, 8))
    return Signals(time=time, tenant=tenant, signals=dict.fromkeys(seen, 1.0))


def project_history(tenant: str, start_ms: int, days: int, rng: Random) -> Iterator[TenantAction]:
    """A check, a need, a chain and a handoff each day, and a review each week."""
    yield kinds.Project(
        time=start_ms,
        tenant=tenant,
        project_type=PROJECT_TYPE,
        topology="centralized",
        health_score=75.0,
        weekly_invocation_target=400.0,
    )
    for day in range(days):
        time = start_ms + day * DAY_MS + rng.randrange(DAY_MS)
        yield check(tenant, time, PAST_PHASES[day * len(PAST_PHASES) // days], rng)
        envelope: dict[str, Any] = {"time": time, "tenant": tenant}
        success = rng.random() < 0.85
        yield kinds.Need(**envelope, task_type=rng.choice((*TASK_TYPES, "design")))
        yield kinds.Chain(**envelope, success=success, failure=None if success else "coordination")
        yield kinds.Handoff(**envelope, quality=round(rng.uniform(0.6, 1), 2))
        if day % 7 == 0:
            yield from _review(envelope, day // 7, rng)


def _review(envelope: dict[str, Any], week: int, rng: Random) -> Iterator[TenantAction]:
    """What one week's review opens, the next closes."""
    item, closes = divmod(week, 2)
    yield kinds.Uqs(**envelope, score=round(rng.uniform(70, 90), 1))
    yield kinds.Finding(
        **envelope,
        finding_id=f"F-{item}",
        severity="p1" if item % 3 else "p0",
        status="pass" if closes else "fail",
    )
    yield kinds.Gap(**envelope, gap_id=f"G-{item}", filled=bool(closes))
    if week % 4 == 0:
        yield kinds.AffinityUpdate(**envelope)
        yield kinds.HarnessChange(**envelope, reason="engine")
        scores = {dimension: rng.randint(2, 4) for dimension in DIMENSIONS}
        yield kinds.Maturity(**envelope, family="coding", scores=scores)
