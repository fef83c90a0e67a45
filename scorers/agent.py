"""The step for one agent: state, action and settings in; transitions out.

Files, tests and the Faust stage all call `step` and `advance`. A new model takes a line in each of
`AgentState`, `AgentCard` and `AGENT_MODELS`.
"""

from collections.abc import Iterator
from typing import Any, TypedDict, cast

from msgspec import field

from fleetpulse.schemas.actions import KINDS, AgentAction
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers import calibration, gain, liveness
from fleetpulse.scorers.calibration import Calibration, CalibrationCard
from fleetpulse.scorers.declaration import Model
from fleetpulse.scorers.gain import Gain, GainCard
from fleetpulse.scorers.liveness import Liveness, LivenessCard
from fleetpulse.scorers.mismatch import Mismatch, MismatchCard
from fleetpulse.scorers.mismatch import declaration as mismatch
from fleetpulse.scorers.model import NEVER, AgentModel, Context, Subject, View
from fleetpulse.scorers.relevance import RelevanceCard
from fleetpulse.scorers.relevance.usage import Usage
from fleetpulse.scorers.swarm import Swarm
from fleetpulse.scorers.swarm import declaration as swarm
from fleetpulse.scorers.swarm.regime import SwarmCard
from fleetpulse.scorers.wscore import WCard, WScore
from fleetpulse.scorers.wscore import declaration as wscore


class AgentState(Subject, kw_only=True):
    """All that is known of one agent. A model is None until its first action."""

    agent: str
    first_seen: int = NEVER
    liveness: Liveness = field(default_factory=Liveness)
    w: WScore | None = None
    calibration: Calibration | None = None
    usage: Usage | None = None
    swarm: Swarm | None = None
    mismatch: Mismatch | None = None
    gain: Gain | None = None


class AgentCard(TypedDict):
    liveness: LivenessCard
    w: WCard | None
    calibration: CalibrationCard | None
    swarm: SwarmCard | None
    mismatch: MismatchCard | None
    gain: GainCard | None
    relevance: RelevanceCard | None


# Liveness comes first: it decides whether the agent is still retired.
AGENT_MODELS: dict[type[AgentModel], Model[Any, Any, Any]] = {
    Liveness: liveness.MODEL,
    WScore: wscore.MODEL,
    Calibration: calibration.MODEL,
    Swarm: swarm.MODEL,
    Mismatch: mismatch.MODEL,
    Gain: gain.MODEL,
}
# By field name. Usage has no card: the tenant makes relevance of it.
_MODELS = {model.key: state for state, model in AGENT_MODELS.items()} | {"usage": Usage}
_MODELS_OF_KIND = {
    kind: tuple(name for name, model in _MODELS.items() if kind in model.kinds)
    for kind in KINDS.values()
}


def step(state: AgentState, action: AgentAction, settings: ScoringSettings) -> list[Transition]:
    """Apply one action to `state`, in place, after the deadlines that fall at or before it."""
    time = action.time
    out = advance(state, time, settings) if time >= state.due else []
    if time < state.first_seen:
        state.first_seen = time
    ctx = Context(state, state.agent, settings, out, state.liveness.retired)
    for name in _MODELS_OF_KIND[type(action)]:
        model = getattr(state, name)
        if model is None:
            model = _MODELS[name]()
            setattr(state, name, model)
        model.apply(action, ctx)
    if state.liveness.retired and state.w:
        state.w.lapse(time, ctx)
    return out


def advance(state: AgentState, until: int, settings: ScoringSettings) -> list[Transition]:
    """Fire, in order, the deadlines that fall at or before `until`, and make `state.due` exact."""
    ctx = Context(state, state.agent, settings, [], state.liveness.retired)
    while True:
        model = min(_models(state), key=lambda model: model.deadline(settings))
        state.due = model.deadline(settings)
        if state.due > until:
            return ctx.out
        model.expire(state.due, ctx)


def agent_card(state: AgentState, view: View) -> AgentCard:
    """The agent's part of the scorecard. Relevance is relative, so its tenant fills that in."""
    held = ((model, getattr(state, model.key)) for model in AGENT_MODELS.values())
    card = {model.key: own and model.card(own, view) for model, own in held}
    return cast(AgentCard, card | {"relevance": None})


def _models(state: AgentState) -> Iterator[AgentModel]:
    return filter(None, (getattr(state, name) for name in _MODELS))
