"""The last transitions of an agent or a tenant whose state is deleted.

Whatever is open ends, so that nobody waits for a resolution that would never come.
"""

from collections.abc import Iterable
from hashlib import blake2b

from fleetpulse.schemas.actions import Status
from fleetpulse.schemas.events import Transition, TransitionType
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.agent import AgentState, models_of, step
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.incidents.reports import (
    ForgottenReport,
    PendingReports,
    Standing,
    StandingReport,
)
from fleetpulse.scorers.model import NEVER, Context
from fleetpulse.scorers.tenant import Tenant


def forgets_at(last_action: int, settings: ScoringSettings) -> int:
    days = settings.forget_after_days
    return last_action + round(days * DAY_MS) if days else NEVER


def forget_agent(
    state: AgentState, time: int, settings: ScoringSettings, request: str | None = None
) -> list[Transition]:
    """Retire it for good. With no `request`, it has been without an action for too long."""
    settings = settings.of(state.tenant, state.agent)
    time = max(time, state.liveness.last_seen + 1, *state.fired_at.values())
    retirement = Status(time=time, tenant=state.tenant, agent=state.agent, state="retired")
    if state.crashes:
        state.reports.add(StandingReport(time, state.crashes.told, Standing()))
    # A retirement's own report would pass for news of the fleet, and age the others' failures.
    reports, state.reports = state.reports, PendingReports()
    ctx = Context(state, state.agent, settings, step(state, retirement, settings, until=-1))
    state.reports = reports
    state.reports.add(ForgottenReport(time))
    days = settings.forget_after_days
    idle = counted(int(days), "day") if days == int(days) else f"{days:g} days"
    why = "on request" if request else f"after {idle} with no action"
    _announce("agent.forgotten", (m.open_event for m in models_of(state)), time, why, request, ctx)
    return _told_apart(ctx.out, request or "")


def forget_tenant(
    tenant: Tenant, time: int, request: str, offset: int = 0, whole: bool = True
) -> list[Transition]:
    """Of its state, or of all but the `own_part`. Its agents are forgotten one by one."""
    state = tenant.state
    incidents = (state.outage.opened, *(tool.opened for tool in state.tools.tools.values()))
    opened = (
        *(state.episode.opened, state.episode.governance),
        *(state.swarm.watch.told.opened, state.fitness.gate_closed),
        *(each.id for each in incidents if each),
        *(each.reminder for each in state.families.assessments.values() if whole),
    )
    ctx = Context(state, None, tenant.settings, [])
    _announce("tenant.forgotten", opened, time, "on request", request, ctx)
    return _told_apart(ctx.out, f"{request}:{offset}")


def _told_apart(transitions: list[Transition], by: str) -> list[Transition]:
    """A name that returns starts its counts anew, and may be forgotten twice in one instant."""
    for each in transitions:
        each.id = blake2b(f"{each.id}:{by}".encode(), digest_size=16).hexdigest()
    return transitions


def _announce(
    type: TransitionType,
    opened: Iterable[str | None],
    time: int,
    why: str,
    request: str | None,
    ctx: Context,
) -> None:
    """A transition resolves one other. So there is one for each that is open, and one at least."""
    details = {"reason": "request" if request else "idle", "request": request}
    for event in tuple(filter(None, opened)) or (None,):
        summary = f"{ctx.name} was forgotten {why}"
        ctx.emit(type, time, summary, change=(None, "forgotten"), resolves=event, details=details)
