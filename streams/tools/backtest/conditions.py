"""The expression of each alert, as a condition on the scorers' state."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.calibration import Calibration
from fleetpulse.scorers.efs import GATE_REASONS
from fleetpulse.scorers.liveness import Liveness
from fleetpulse.scorers.mismatch import Mismatch
from fleetpulse.scorers.model import Card, View
from fleetpulse.scorers.swarm import Swarm
from fleetpulse.scorers.wscore import WScore
from fleetpulse.scorers.wscore.channels import CHANNELS
from fleetpulse.scorers.wscore.episode import Episode
from fleetpulse.streams.tools.backtest import rules

Condition = str | tuple[str, str]
"""An alert's name, with its channel or reason if it fires for each of those apart."""
Verdicts = dict[Condition, bool]


def of_episode(episode: Episode, low: str, now: int) -> Verdicts:
    seconds = episode.card(now)["seconds_below"] if episode.opened else 0
    return {
        low: seconds >= rules.LOW_SECONDS,
        rules.GOVERNANCE: seconds >= rules.GOVERNANCE_SECONDS,
    }


def of_swarm(card: Card | None) -> Verdicts:
    if not card:
        return {rules.ADVERSE: False, rules.TOXIC: False, rules.INCOHERENT: False}
    gap, toxicity = card["quality_gap"], card["toxicity"]
    enough = card["interactions"] >= rules.MIN_INTERACTIONS
    replayed = card["decisions_with_expected"] >= rules.MIN_DECISIONS
    return {
        rules.ADVERSE: enough and gap is not None and gap < -rules.ROUNDING,
        rules.TOXIC: enough and toxicity is not None and toxicity > rules.TOXICITY + rules.ROUNDING,
        rules.INCOHERENT: replayed and card["incoherence"] > rules.INCOHERENCE + rules.ROUNDING,
    }


def of_gate(reasons: Collection[str]) -> Verdicts:
    return {(rules.GATE_CLOSED, reason): reason in reasons for reason in GATE_REASONS}


def is_mass_dormancy(dormant: int, armed: int) -> bool:
    return dormant >= rules.MASS_AGENTS and dormant >= rules.MASS_SHARE * armed


def _of_liveness(state: AgentState, view: View) -> Verdicts:
    return {rules.DORMANT: state.liveness.state == "dormant"}


def _of_w(state: AgentState, view: View) -> Verdicts:
    if not (w := state.w):
        return {}
    verdicts = of_episode(w.episode, rules.AGENT_LOW, view.now)
    verdicts[rules.DECLINING] = w.warning.decline is not None
    counting = w.counting(view.settings)
    for name in CHANNELS:
        verdicts[rules.WEAK_CHANNEL, name] = counting.get(name, 1) < rules.CHANNEL_LOW
    return verdicts


def _of_dispatches(state: AgentState, view: View) -> Verdicts:
    if not state.calibration:
        return {}
    week = state.calibration.window(view, rules.WINDOW_DAYS)
    return {
        rules.REPEAT_BLOCKER: week["repeat_blocker"],
        rules.ERRORING: week["total"] >= rules.MIN_DISPATCHES
        and week["error_ratio"] >= rules.ERROR_RATIO,
    }


def _of_interactions(state: AgentState, view: View) -> Verdicts:
    return of_swarm(state.swarm.card(view)) if state.swarm else {}


def _of_predictions(state: AgentState, view: View) -> Verdicts:
    if not state.mismatch:
        return {}
    card = state.mismatch.card(view)
    return {rules.DRIFTING: card is not None and card["trajectory"] == "drifting"}


class Judge(NamedTuple):
    kinds: Collection[type[AgentAction]]
    """The actions that can change its verdicts."""
    verdicts: Callable[[AgentState, View], Verdicts]


AGENT_JUDGES = (
    Judge(frozenset(Liveness.kinds), _of_liveness),
    Judge(WScore.kinds, _of_w),
    Judge(Calibration.kinds, _of_dispatches),
    Judge(Swarm.kinds, _of_interactions),
    Judge(Mismatch.kinds, _of_predictions),
)
