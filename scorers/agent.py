"""The step for one agent: state, action and settings in; transitions out.

Files, tests and the Faust stage all call `step` and `advance`. A new model takes a line in each of
`AgentState`, `AgentCard` and `AGENT_MODELS`.
"""

from collections.abc import Iterator
from typing import Any, TypedDict, cast

from msgspec import field

from fleetpulse.schemas.actions import KINDS, AgentAction, Dispatch, ModelCall, Profile
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers import calibration, gain, liveness
from fleetpulse.scorers.calibration import Calibration, CalibrationCard
from fleetpulse.scorers.concerns import (
    ConcernCard,
    OpenConcern,
    Origin,
    cards_at_issue,
    from_state,
    open_concerns,
)
from fleetpulse.scorers.core.past import is_history, still_true
from fleetpulse.scorers.daily import DailyCard, daily_card
from fleetpulse.scorers.declaration import Model
from fleetpulse.scorers.gain import Gain, GainCard
from fleetpulse.scorers.incidents import declaration as incidents
from fleetpulse.scorers.incidents.citing import behind
from fleetpulse.scorers.incidents.crashes import Crashes, CrashesCard
from fleetpulse.scorers.incidents.evidence import Changed, EvidenceCard, History, evidence_cards
from fleetpulse.scorers.incidents.reports import PendingReports
from fleetpulse.scorers.incidents.runs import Runs, RunsCard
from fleetpulse.scorers.incidents.schedule import Schedule, ScheduleCard
from fleetpulse.scorers.incidents.tokens import Tokens, TokensCard
from fleetpulse.scorers.incidents.tool_use import ToolUse, ToolUseCard
from fleetpulse.scorers.liveness import Liveness, LivenessCard
from fleetpulse.scorers.mismatch import Mismatch, MismatchCard
from fleetpulse.scorers.mismatch import declaration as mismatch
from fleetpulse.scorers.model import NEVER, AgentContext, AgentModel, Subject, View
from fleetpulse.scorers.relevance import RelevanceCard
from fleetpulse.scorers.relevance import declaration as relevance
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
    history: History = field(default_factory=History)
    reports: PendingReports = field(default_factory=PendingReports)
    runs: Runs | None = None
    crashes: Crashes | None = None
    schedule: Schedule | None = None
    tokens: Tokens | None = None
    tools: ToolUse | None = None
    w: WScore | None = None
    calibration: Calibration | None = None
    usage: Usage | None = None
    swarm: Swarm | None = None
    mismatch: Mismatch | None = None
    gain: Gain | None = None
    imported_at: int = 0
    """While history is coming in: the time of its newest action when the last of that came."""
    profiled_at: bytes = b""
    """When each of `_PROFILED` was last set."""

    def cite(self, name: str, settings: ScoringSettings) -> list[EvidenceCard]:
        return evidence_cards(behind(name, self, settings), settings)

    def changed(self, results: int) -> Changed:
        return self.history.changed(results)

    def started(self, start: int, time: int, ctx: AgentContext) -> None:
        self.schedule = self.schedule or Schedule()
        self.schedule.started(start, time, ctx)


class AgentCard(TypedDict):
    concerns: list[ConcernCard]
    liveness: LivenessCard
    runs: RunsCard | None
    crashes: CrashesCard | None
    schedule: ScheduleCard | None
    tokens: TokensCard | None
    tools: dict[str, ToolUseCard] | None
    w: WCard | None
    calibration: CalibrationCard | None
    swarm: SwarmCard | None
    mismatch: MismatchCard | None
    gain: GainCard | None
    daily: DailyCard
    relevance: RelevanceCard | None


# Liveness comes first: it decides whether the agent is still retired.
AGENT_MODELS: dict[type[AgentModel], Model[Any, Any, Any]] = {
    Liveness: liveness.MODEL,
    Crashes: incidents.CRASHES_MODEL,
    Runs: incidents.RUNS_MODEL,
    Schedule: incidents.SCHEDULE_MODEL,
    WScore: wscore.MODEL,
    Calibration: calibration.MODEL,
    Tokens: incidents.TOKENS_MODEL,
    ToolUse: incidents.TOOL_USE_MODEL,
    Swarm: swarm.MODEL,
    Mismatch: mismatch.MODEL,
    Gain: gain.MODEL,
}
# By field name. Usage has no card: the tenant makes relevance of it. Runs are judged before the
# agent's silence, since one that hangs no longer holds the agent as working.
_MODELS: dict[str, type[AgentModel]] = {
    "runs": Runs,
    **{model.key: state for state, model in AGENT_MODELS.items()},
    "usage": Usage,
}
_IN_A_RUN = {
    kind: tuple(name for name, model in _MODELS.items() if kind in model.kinds)
    for kind in KINDS.values()
}
# Most actions have nothing to do with a run, and save that call.
_ALONE = {
    kind: tuple(name for name in names if name != "runs" or kind in (Dispatch, ModelCall))
    for kind, names in _IN_A_RUN.items()
}
_PROFILED = (
    "dominant_phases",
    "supporting_phases",
    "type_affinity",
    "every_seconds",
    "silence_seconds",
)
_DECLARED = (*AGENT_MODELS.values(), relevance.MODEL)


def step(
    state: AgentState, action: AgentAction, settings: ScoringSettings, until: int = NEVER
) -> list[Transition]:
    """Apply one action to `state`, in place, after the deadlines that fall at or before it.

    Those after `until` are left: a worker knows when actions before this one may be missing.
    """
    if settings.overrides:
        settings = settings.of(state.tenant, state.agent)
    time, liveness, kind = action.time, state.liveness, type(action)
    past = time < liveness.last_seen and is_history(time, liveness.last_seen, settings)
    if past:
        state.imported_at = liveness.last_seen
    if time >= state.due or state.imported_at:
        out = _advance(state, min(time, until), settings, kind)
    else:
        out = []
    if kind is Profile:
        profile = cast(Profile, action)
        action, state.profiled_at = still_true(profile, _PROFILED, state.profiled_at, settings)
    if time < state.first_seen:
        state.first_seen = time
    ctx = AgentContext(state, state.agent, settings, out, liveness.retired, None, past)
    labelled = action.run or action.trace or action.instance or action.version
    for name in (_IN_A_RUN if labelled or liveness.in_run else _ALONE)[kind]:
        model = getattr(state, name)
        if model is None:
            model = _MODELS[name]()
            setattr(state, name, model)
        model.apply(action, ctx)
    if liveness.retired:
        for model in models_of(state):
            model.retire(time, ctx)
    return out


def advance(state: AgentState, until: int, settings: ScoringSettings) -> list[Transition]:
    """Fire, in order, the deadlines that fall at or before `until`, and make `state.due` exact."""
    return _advance(state, until, settings.of(state.tenant, state.agent), None)


def is_misjudged(state: AgentState, settings: ScoringSettings) -> bool:
    """Make `state.due` exact for new settings, and return whether they call for `rejudge`."""
    settings, due = settings.of(state.tenant, state.agent), state.due
    _advance(state, -1, settings, None)
    return state.due < due or any(model.belies(state, settings) for model in models_of(state))


def rejudge(state: AgentState, time: int, settings: ScoringSettings) -> list[Transition]:
    """Apply new settings at `time`, to an agent that need not act for that."""
    settings = settings.of(state.tenant, state.agent)
    ctx = AgentContext(state, state.agent, settings, [], state.liveness.retired)
    for model in models_of(state):
        model.rejudge(time, ctx)
    return ctx.out


def agent_card(state: AgentState, view: View, relevance: RelevanceCard | None = None) -> AgentCard:
    """The agent's part of the scorecard. Relevance is relative, so its tenant works that out."""
    view = view.of(state.tenant, state.agent)
    held = ((model, getattr(state, model.key)) for model in AGENT_MODELS.values())
    sections = {model.key: own and model.card(own, view) for model, own in held}
    daily = daily_card(state, view.today)
    card = cast(AgentCard, {"concerns": [], **sections, "daily": daily, "relevance": relevance})
    card["concerns"] = [each.listed() for each in concerns_of(card, view, from_state(state, view))]
    return card


def concerns_of(card: AgentCard, view: View, origin: Origin) -> list[OpenConcern]:
    """What is wrong with an agent, the most urgent first. Nothing is, once it has retired."""
    retired = card["liveness"]["state"] == "retired"
    return [] if retired else open_concerns(_DECLARED, card, view, origin)


def concerns_now(state: AgentState, view: View) -> list[OpenConcern]:
    """The same as its card gives, for far less work while nothing is wrong."""
    if state.liveness.retired:
        return []
    view = view.of(state.tenant, state.agent)
    cards = cards_at_issue(((m, getattr(state, m.key)) for m in AGENT_MODELS.values()), view)
    if unused := state.usage and relevance.card_if_unused(state.usage, view):
        cards[relevance.MODEL.key] = unused
    return open_concerns(_DECLARED, cards, view, from_state(state, view)) if cards else []


def _advance(
    state: AgentState, until: int, settings: ScoringSettings, coming: type[AgentAction] | None
) -> list[Transition]:
    ctx = AgentContext(state, state.agent, settings, [], state.liveness.retired)
    import_ends = state.imported_at + round(settings.import_grace_seconds * SECOND_MS)
    if state.imported_at and until >= import_ends:
        state.imported_at = 0
        for model in models_of(state):
            model.end_import()

    def due(model: AgentModel) -> int:
        """A live heartbeat must not judge half an import: what is next in it may still come."""
        time = model.deadline(settings)
        waits = time < state.imported_at and model.learns_from_imports and coming not in model.kinds
        return import_ends if waits else time

    while True:
        model = min(models_of(state), key=due)
        state.due = due(model)
        if state.due > until:
            return ctx.out
        model.expire(state.due, ctx)


def models_of(state: AgentState) -> Iterator[AgentModel]:
    return filter(None, (getattr(state, name) for name in _MODELS))
