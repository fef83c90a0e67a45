"""The seeded history of a simulated fleet, for the demo, the tests and the benchmarks."""

from collections.abc import Iterator
from operator import attrgetter
from random import Random
from typing import Any

from fleetpulse.schemas import actions as kinds
from fleetpulse.schemas.actions import Action, AgentAction, Signals, TenantAction
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.schemas.vocabulary import DIMENSIONS, PHASE_SIGNALS, Phase
from fleetpulse.streams.tools.demo.agent import PERSONAS, TASK_TYPES, SimulatedAgent

PROJECT_TYPE = "saas"
PAST_PHASES: tuple[Phase, ...] = ("genesis", "active_build", "stabilization")
TENANT = "acme"
_SHARE_WITH_IDS = 0.9
_LONGEST_SHIFT_MS = 8 * HOUR_MS
_LONGEST_PAUSE_MS = 5 * MINUTE_MS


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


def simulate(
    *,
    seed: int,
    end_ms: int,
    days: int = 110,
    agents: int = 12,
    tenants: int = 1,
    per_day: float = 16,
) -> list[Action]:
    """The actions of the `days` days before `end_ms`, in time order.

    Each tenant has `agents` agents, which take the personas of `PERSONAS` in turn. One of average
    pace does about `per_day` things a day. No agent is left at work at the end.
    """
    start_ms = end_ms - days * DAY_MS
    rng = Random(seed)
    actions: list[Action] = []
    for number in range(tenants):
        tenant = _numbered(TENANT, number)
        actions += project_history(tenant, start_ms, days, rng)
        for place in range(agents):
            turn, role = divmod(place, len(PERSONAS))
            agent = SimulatedAgent(
                tenant, _numbered(PERSONAS[role].name, turn), PERSONAS[role], rng
            )
            actions += _agent_history(agent, start_ms, days, per_day)
    actions.sort(key=attrgetter("time"))
    for action in actions:
        if rng.random() < _SHARE_WITH_IDS:
            action.id = f"{action.time:x}-{rng.getrandbits(32):08x}"
    return actions


def _numbered(name: str, turn: int) -> str:
    return f"{name}-{turn + 1}" if turn else name


def _agent_history(
    agent: SimulatedAgent, start_ms: int, days: int, per_day: float
) -> Iterator[AgentAction]:
    persona, rng = agent.persona, agent.rng
    yield agent.action(
        "profile",
        start_ms,
        dominant_phases=[persona.best_phase],
        supporting_phases=["active_build"],
        type_affinity={PROJECT_TYPE: rng.choice(("high", "medium")), "*": "low"},
    )
    for day in range(days):
        time = start_ms + day * DAY_MS + rng.randrange(DAY_MS - _LONGEST_SHIFT_MS)
        if persona.is_away(day / days):
            if persona.retires and not persona.is_away((day - 1) / days):
                yield agent.action("status", time, state="retired")
            continue
        agent.session = f"day-{day + 1}"
        count = round(per_day * persona.pace * rng.uniform(0.5, 1.5))
        longest_pause = min(_LONGEST_PAUSE_MS, _LONGEST_SHIFT_MS // (count + 1))
        yield agent.action("status", time, state="working")
        for _ in range(count):
            time += rng.randint(0, longest_pause)
            action = agent.work(time, persona.quality_at(day / days))
            yield from agent.as_run(action) if isinstance(action, kinds.Dispatch) else [action]
        if rng.random() >= persona.hangs or day == days - 1:
            yield agent.action("status", time + rng.randint(0, longest_pause), state="idle")
