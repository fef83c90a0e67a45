"""The step for one agent: state, action and settings in; transitions out.

Files, tests and the Faust stage all call `step` and `advance`. To add a model, write its file,
give it a field in `AgentState` and a line in `_MODELS`, and put its card in `agent_card`.
"""

from collections.abc import Iterator

from msgspec import field

from fleetpulse.schemas.actions import KINDS, AgentAction
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.calibration import Calibration
from fleetpulse.scorers.gain import Gain
from fleetpulse.scorers.liveness import Liveness
from fleetpulse.scorers.mismatch import Mismatch
from fleetpulse.scorers.model import NEVER, AgentModel, Card, Context, Subject, View
from fleetpulse.scorers.relevance.usage import Usage
from fleetpulse.scorers.swarm import Swarm
from fleetpulse.scorers.wscore import WScore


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


# By field name. Liveness comes first: it decides whether the agent is still retired.
_MODELS: dict[str, type[AgentModel]] = {
    "liveness": Liveness,
    "w": WScore,
    "calibration": Calibration,
    "usage": Usage,
    "swarm": Swarm,
    "mismatch": Mismatch,
    "gain": Gain,
}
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


def agent_card(state: AgentState, view: View) -> Card:
    """The agent's part of the scorecard. Relevance is relative, so its tenant fills that in."""
    return {
        "liveness": state.liveness.card(),
        "w": state.w and state.w.card(view),
        "calibration": state.calibration and state.calibration.card(view),
        "relevance": None,
        "swarm": state.swarm and state.swarm.card(view),
        "mismatch": state.mismatch and state.mismatch.card(view),
        "gain": state.gain and state.gain.card(view),
    }


def _models(state: AgentState) -> Iterator[AgentModel]:
    return filter(None, (getattr(state, name) for name in _MODELS))
