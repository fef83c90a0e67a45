"""Just the figures that an agent's gauges show. A whole card costs several times as much."""

from collections.abc import Iterator
from statistics import fmean

from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.calibration import Calibration
from fleetpulse.scorers.core.maths import share
from fleetpulse.scorers.core.packed import floats
from fleetpulse.scorers.liveness import Liveness
from fleetpulse.scorers.mismatch import Mismatch
from fleetpulse.scorers.mismatch.trajectory import Trajectory
from fleetpulse.scorers.model import Card, View
from fleetpulse.scorers.swarm import Swarm
from fleetpulse.scorers.swarm.sums import Sums, window_days
from fleetpulse.scorers.tenant import Tenant
from fleetpulse.scorers.wscore import WScore
from fleetpulse.streams.serve.metrics.catalogue import AGENT_GAUGES


def agent_samples(state: AgentState, view: View) -> Iterator[tuple[str, dict[str, str], float]]:
    """An agent's series with no worker: the name without its prefix, its own label, the value."""
    if state.liveness.retired:
        return
    figures = agent_figures(state, view)
    for gauge in AGENT_GAUGES:
        for own, value in gauge.samples(figures):
            yield gauge.name, {gauge.label: own[0]} if gauge.label else {}, value


def agent_figures(state: AgentState, view: View, trajectory: str | None = None) -> Card:
    """By the sections that `AGENT_GAUGES` name. Give the trajectory if it is known already."""
    liveness, mismatch, gain = state.liveness, state.mismatch, state.gain
    return {
        "liveness": {
            "dormant": liveness.dormancy is not None,
            "armed": is_armed(liveness, view),
            "last_seen": liveness.last_seen / SECOND_MS if liveness.last_seen >= 0 else None,
        },
        "w": state.w and _w(state.w, view),
        "calibration": state.calibration and _calibration(state.calibration, view),
        "swarm": state.swarm and _swarm(state.swarm, view),
        "mismatch": mismatch and {"trajectory": trajectory or trajectory_of(mismatch, view)},
        "gain": {"bias": fmean(floats(gain.biases))} if gain and gain.biases else None,
    }


def with_fresh_alarms(card: Card, tenant: Tenant, view: View) -> Card:
    """A tenant's card may be some scrapes old, but its W and its gate must not be."""
    state = tenant.state
    scores = [w for member in tenant.members.values() if (w := member.summary.w) is not None]
    return card | {
        "w": {"score": fmean(scores), **state.episode.card(view.now)} if scores else None,
        "efs": card["efs"] and card["efs"] | {"gate": state.evidence.gate(view.settings)},
    }


def is_armed(liveness: Liveness, view: View) -> bool:
    """An agent that may be silent for ever must not dilute the share that has fallen silent."""
    return liveness.armed and liveness.limit_seconds(view.settings) > 0


def trajectory_of(mismatch: Mismatch, view: View) -> str:
    return Trajectory.of(floats(mismatch.mismatches), view.settings).label


def _w(w: WScore, view: View) -> Card | None:
    if not w.known(view):
        return None
    figures = w.episode.card(view.now)
    figures["score"], figures["provisional"] = w.score, w.provisional
    figures["counting"] = w.counting(view.settings)
    figures["declining"] = w.warning.decline is not None
    return figures


def _calibration(calibration: Calibration, view: View) -> Card:
    figures: Card = {"ratio": {}, "error_ratio": {}, "total": {}}
    by_day = calibration.by_day
    ahead, width = by_day.newest - view.today, by_day.width
    for window, days in (("7d", 7), ("30d", 30)):
        # `DayCounts.window`, in one slice instead of four calls.
        cells = by_day.cells[: max(0, ahead + days) * width]
        clean, blocked, errored = sum(cells[::width]), sum(cells[1::width]), sum(cells[2::width])
        total = figures["total"][window] = sum(cells)
        figures["ratio"][window] = share(clean, total - errored)
        figures["error_ratio"][window] = share(errored, total)
        if days == 7:
            figures["repeat_blocker"] = blocked >= view.settings.repeat_blocker_blocks
    return figures


def _swarm(swarm: Swarm, view: View) -> Card | None:
    sums = Sums.of(filter(None, map(swarm.days.get, window_days(view.today, view.settings))))
    return sums.figures() if sums.interactions or sums.decisions else None
