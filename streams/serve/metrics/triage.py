"""Which agents keep their series when there are more than `max_exported_agents`."""

from enum import IntEnum

from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.model import View

# As in the rules for a low channel, and for half of at least ten dispatches errored.
_LOW_CHANNEL = 0.3
_ERRORS = 5


class Urgency(IntEnum):
    """Low W comes before silence, since mass dormancy is judged without the agents' series."""

    LOW_W = 0
    DORMANT = 1
    TROUBLED = 2
    WELL = 3


def urgency(state: AgentState, view: View) -> Urgency:
    """Asked of every agent, so it goes by the labels that the models have already confirmed."""
    if state.w and state.w.episode.opened:
        return Urgency.LOW_W
    if state.liveness.dormancy:
        return Urgency.DORMANT
    return Urgency.TROUBLED if _troubled(state, view) else Urgency.WELL


def _troubled(state: AgentState, view: View) -> bool:
    if (w := state.w) and (
        w.warning.decline or min(w.counting(view.settings).values(), default=1) < _LOW_CHANNEL
    ):
        return True
    if state.calibration:
        _, blocked, errored, _ = state.calibration.by_day.window(view.today, 7)
        if blocked >= view.settings.repeat_blocker_blocks or errored >= _ERRORS:
            return True
    if state.swarm and state.swarm.watch.troubles:
        return True
    return state.mismatch is not None and state.mismatch.told.label == "drifting"
