"""Playing a history through the scorers, and noting when each alert holds.

Prometheus looks at everything on every scrape. Here an agent is looked at only when it acts or
one of its deadlines comes, so the work grows with the actions and not with agents × time.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, SECOND_MS
from fleetpulse.scorers.agent import AGENT_MODELS, AgentState
from fleetpulse.scorers.core.days import MAX_WINDOW_DAYS
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.declaration import Model
from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.forgetting import forgets_at
from fleetpulse.scorers.liveness import MASS_DORMANCY, is_mass_dormancy
from fleetpulse.scorers.model import NEVER, View
from fleetpulse.scorers.tenant.cards import TENANT_MODELS
from fleetpulse.scorers.wscore.declaration import LOW_ALERT_SECONDS
from fleetpulse.scorers.wscore.episode import Episode
from fleetpulse.streams.tools.backtest.firings import Firings, Holding, Ledger

_T = TypeVar("_T")

_TENANT = ""
"""In a timer's key, in place of an agent."""


def firings_of(
    actions: Iterable[Action], settings: ScoringSettings, until: int
) -> tuple[Firings, list[str]]:
    """And why each action over a cap was refused. They are in time order, none after `until`."""
    watch, over_cap = _Watch(settings), []
    for action in actions:
        watch.advance(action.time)
        try:
            watch.apply(action)
        except Refused as refusal:
            over_cap.append(refusal.reason)
    watch.advance(until)
    watch.deliver_reports()
    return watch.ledger.firings(until), over_cap


class _Watch:
    def __init__(self, settings: ScoringSettings) -> None:
        self.ledger = Ledger()
        self._settings = settings
        self._fleet = Fleet(settings)
        self._timers: Timers[tuple[str, str]] = Timers()
        self._armed: defaultdict[str, set[str]] = defaultdict(set)
        self._dormant: defaultdict[str, set[str]] = defaultdict(set)
        self._retired: set[tuple[str, str]] = set()
        self._acted_at: dict[tuple[str, str], int] = {}
        self._alarms: dict[tuple[str, str], Hashable] = {}

    def advance(self, until: int) -> None:
        if until > self._fleet.now:
            self.deliver_reports()
        for time, (tenant, agent) in self._timers.pop(until):
            self._fleet.advance(time)
            if agent == _TENANT:
                self._judge_tenant(tenant)
            elif state := self._fleet.agents[tenant].get(agent):
                self._judge_agent(state, None)
                self.deliver_reports()
            else:
                self._forget(tenant, agent)

    def deliver_reports(self) -> None:
        fleet = self._fleet
        fleet.transitions.clear()
        fleet.deliver_reports()
        for tenant in {each.tenant for each in fleet.transitions}:
            self._judge_tenant(tenant)

    def apply(self, action: Action) -> None:
        self._fleet.transitions.clear()  # Alerts go by state, and these would only pile up.
        self._fleet.apply(action)
        if isinstance(action, AgentAction):
            self._judge_agent(self._fleet.agents[action.tenant][action.agent], action)
        else:
            self._judge_tenant(action.tenant)

    def _judge_agent(self, state: AgentState, after: AgentAction | None) -> None:
        name = tenant, agent = state.tenant, state.agent
        view, retired = View(self._fleet.now, self._settings).of(*name), state.liveness.retired
        raised = bool(self._fleet.transitions)  # perhaps by a model that the action was not for
        afresh = after is None or raised or retired or name in self._retired
        _keep(self._retired, name, retired)
        for kind, model in AGENT_MODELS.items():
            if (own := getattr(state, model.key)) and (afresh or type(after) in kind.kinds):
                # A retired agent has no series, so its alerts end.
                holding = set() if retired else alerting(model, own, view)
                self.ledger.record(tenant, agent, model.key, holding, view.now)

        liveness = state.liveness
        self._count(*name, liveness.expected(view.settings), liveness.state == "dormant")

        if after:
            self._acted_at[name] = view.now
        # Each midnight takes a day out of its windows, until they are empty.
        ageing = view.today < self._acted_at[name] // DAY_MS + MAX_WINDOW_DAYS
        midnight = (view.today + 1) * DAY_MS if ageing else NEVER
        low_at = _low_alert_at(state.w.episode, view.now) if state.w else NEVER
        forgotten_at = forgets_at(self._acted_at[name], view.settings)
        self._timers.set(name, min(state.due, low_at, midnight, forgotten_at))
        self._timers.set((tenant, _TENANT), self._fleet.tenants[tenant].due)

    def _forget(self, tenant: str, agent: str) -> None:
        for model in AGENT_MODELS.values():
            self.ledger.record(tenant, agent, model.key, set(), self._fleet.now)
        self._count(tenant, agent, is_armed=False, is_dormant=False)
        self.deliver_reports()

    def _count(self, tenant: str, agent: str, is_armed: bool, is_dormant: bool) -> None:
        armed, dormant = self._armed[tenant], self._dormant[tenant]
        _keep(armed, agent, is_armed)
        _keep(dormant, agent, is_dormant)
        mass = is_mass_dormancy(len(dormant), len(armed))
        holding: Holding = {(MASS_DORMANCY.name, None)} if mass else set()
        self.ledger.record(tenant, None, MASS_DORMANCY.name, holding, self._fleet.now)

    def _judge_tenant(self, name: str) -> None:
        tenant, view = self._fleet.tenants[name], View(self._fleet.now, self._settings).of(name)
        for model in TENANT_MODELS:
            if model.alarm:
                alarm = model.alarm(tenant, view)
                if self._alarms.get((name, model.key)) == alarm:
                    continue
                self._alarms[name, model.key] = alarm
            self.ledger.record(name, None, model.key, alerting(model, tenant, view), view.now)
        low_at = _low_alert_at(tenant.state.episode, view.now)
        self._timers.set((name, _TENANT), min(tenant.due, low_at))


def alerting(model: Model[Any, Any, Any], subject: object, view: View) -> Holding:
    alerts = [(each.alert.name, each) for each in model.concerns if each.alert]
    if not (alerts and (figures := model.figures(subject, view))):
        return set()
    return {(n, label) for n, each in alerts for label in each.alerting(figures, view.settings)}


def _keep(members: set[_T], member: _T, belongs: bool) -> None:
    (members.add if belongs else members.discard)(member)


def _low_alert_at(episode: Episode, now: int) -> int:
    """When a W that stays low will have been so for long enough to raise its alert."""
    mark = episode.clock - episode.below_ms + LOW_ALERT_SECONDS * SECOND_MS
    return mark if episode.below and mark > now else NEVER
