"""What a tenant knows of one of its agents.

A summary replaces the one before it, so sending one twice is harmless. Its counts are dated, so
the tenant ages them itself while the agent is quiet.
"""

from msgspec import Struct, field

from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.core.days import DayCounts
from fleetpulse.scorers.model import View
from fleetpulse.scorers.relevance.usage import Usage
from fleetpulse.scorers.swarm.sums import Days
from fleetpulse.scorers.wscore import judged_score


class Summary(Struct, kw_only=True, omit_defaults=True, gc=False):
    agent: str
    first_seen: int
    retired: bool = False
    w: float | None = None
    """None while it is unknown or provisional."""
    has_memory: bool = False
    usage: Usage | None = None
    dispatches: int = 0
    dispatch_days: DayCounts | None = None
    failing_tasks: list[tuple[str, int]] = field(default_factory=list)
    swarm_days: Days | None = None

    @property
    def roster_usage(self) -> Usage | None:
        """The agent's usage if it is on the roster: in service, and profiled or ever invoked."""
        usage = self.usage
        if usage is None or self.retired:
            return None
        return usage if usage.profiled or usage.invoked_day is not None else None


def summarise(state: AgentState, view: View, for_cards: bool = True) -> Summary:
    """A summary that shares nothing with the state that later steps will change.

    What only cards show costs more than all the rest, and can be left out.
    """
    view = view.of(state.tenant, state.agent)
    summary = Summary(
        agent=state.agent,
        first_seen=state.first_seen,
        retired=state.liveness.retired,
        usage=state.usage and state.usage.copy(),
    )
    if (w := state.w and state.w.figures(view)) and (score := judged_score(w)) is not None:
        summary.w, summary.has_memory = score, w["channels"]["memory"] is not None
    if state.calibration and for_cards:
        summary.dispatches = sum(state.calibration.all_time)
        summary.dispatch_days = state.calibration.by_day.copy()
        summary.failing_tasks = state.calibration.failing_tasks(view)
    if state.swarm:
        summary.swarm_days = state.swarm.copy_of_days()
    return summary
