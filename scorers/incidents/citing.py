"""Which runs stand behind each of an agent's events and concerns."""

from typing import TYPE_CHECKING

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.incidents.evidence import Evidence, unpacked

if TYPE_CHECKING:
    from fleetpulse.scorers.agent import AgentState

_SLOW_TO_SHOW = 60
"""About how many results a fall in W takes to be told."""

CITED = {
    **dict.fromkeys(("w.low", "w.declining"), _SLOW_TO_SHOW),
    **dict.fromkeys(("agent.dormant", "agent.overdue", "agent.failing"), 0),
    "calibration.repeat_blocker": 5,
}
"""Events that are given their evidence, each with how far back a change may have caused it."""


def behind(name: str, agent: "AgentState", settings: ScoringSettings) -> list[Evidence]:
    history, runs = agent.history, agent.runs
    match name:
        case "w.low" | "w.governance" | "w.declining" | "w.weak_channel":
            return unpacked(history.poor)
        case "calibration.repeat_blocker":
            blocks = unpacked(history.blocked)
            newest = max((each.time for each in blocks), default=0)
            return [b for b in blocks if newest - b.time < settings.repeat_blocker_days * DAY_MS]
        case "agent.failing" | "calibration.erroring":
            return unpacked(history.errored)
        case "agent.overdue" | "tokens.rose":
            return unpacked(history.ended)
        case "agent.dormant" if runs and runs.open:
            return [run.evidence() for run in runs.open.values()]
        case "agent.dormant":
            # A run is cited only if it was the last thing that the agent did.
            seen = agent.liveness.last_seen
            last = [runs.loose.evidence()] if runs and runs.loose else []
            last += unpacked(history.ended)[-1:]
            return [each for each in last if each.time >= seen][:1] or [Evidence(seen)]
        case "run.hung" if runs:
            return [run.evidence() for run in runs.hung.values()]
        case "run.looping" if runs:
            return [run.evidence() for run in runs.looping()]
    return []
