"""Playing a history through the scorers, and noting when each alert holds.

Prometheus looks at everything on every scrape. Here an agent is looked at only when it acts or
one of its deadlines comes, so the work grows with the actions and not with agents × time.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, SECOND_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.model import NEVER, View
from fleetpulse.scorers.wscore.episode import Episode
from fleetpulse.streams.tools.backtest import conditions, rules
from fleetpulse.streams.tools.backtest.firings import Firings, Ledger
from fleetpulse.streams.tools.backtest.tenant_view import TenantView

_TENANT = ""
"""In a timer's key, in place of an agent."""


def firings_of(actions: Iterable[Action], settings: ScoringSettings, until: int) -> Firings:
    """The actions are in time order, and none is after `until`."""
    watch = _Watch(settings)
    for action in actions:
        watch.advance(action.time)
        with suppress(Refused):  # Over a cap: a worker would raise nothing for it either.
            watch.apply(action)
    watch.advance(until)
    return watch.ledger.firings(until)


class _Watch:
    def __init__(self, settings: ScoringSettings) -> None:
        self.ledger = Ledger()
        self._settings = settings
        self._fleet = Fleet(settings)
        self._timers: Timers[tuple[str, str]] = Timers()
        self._tenants: defaultdict[str, TenantView] = defaultdict(TenantView)
        self._retired: set[tuple[str, str]] = set()

    def advance(self, until: int) -> None:
        for time, (tenant, agent) in self._timers.pop(until):
            self._fleet.advance(time)
            if agent == _TENANT:
                self._judge_tenant(tenant)
            else:
                self._judge_agent(self._fleet.agents[tenant][agent], None)

    def apply(self, action: Action) -> None:
        self._fleet.apply(action)
        self._fleet.transitions.clear()  # Alerts go by state, and these would only pile up.
        if isinstance(action, AgentAction):
            self._judge_agent(self._fleet.agents[action.tenant][action.agent], action)
        else:
            self._judge_tenant(action.tenant)

    def _judge_agent(self, state: AgentState, after: AgentAction | None) -> None:
        tenant, agent = state.tenant, state.agent
        view = View(self._fleet.now, self._settings)
        if state.liveness.retired:  # It has no series, so its alerts end.
            self._retired.add((tenant, agent))
            self.ledger.clear(tenant, agent, view.now)
        else:
            afresh = after is None or (tenant, agent) in self._retired
            self._retired.discard((tenant, agent))
            for judge in conditions.AGENT_JUDGES:
                if afresh or type(after) in judge.kinds:
                    self.ledger.record(tenant, agent, judge.verdicts(state, view), view.now)

        whole = self._tenants[tenant]
        whole.notice(state, view)
        mass = conditions.is_mass_dormancy(len(whole.dormant), len(whole.armed))
        self.ledger.record(tenant, None, {rules.MASS_DORMANCY: mass}, view.now)

        threshold = _next_threshold(state.w.episode, view.now) if state.w else NEVER
        self._timers.set((tenant, agent), min(state.due, threshold, _next_window(state, view)))
        self._timers.set((tenant, _TENANT), self._fleet.tenants[tenant].due)

    def _judge_tenant(self, name: str) -> None:
        tenant, now = self._fleet.tenants[name], self._fleet.now
        episode = tenant.state.episode
        verdicts = conditions.of_episode(episode, rules.TENANT_LOW, now)
        verdicts |= conditions.of_gate(tenant.state.evidence.gate(self._settings))
        verdicts |= conditions.of_swarm(self._tenants[name].swarm(View(now, self._settings)))
        self.ledger.record(name, None, verdicts, now)
        self._timers.set((name, _TENANT), min(tenant.due, _next_threshold(episode, now)))


def _next_threshold(episode: Episode, now: int) -> int:
    """When a W that stays low will have been so for long enough to raise its next alert."""
    if not episode.below:
        return NEVER
    began = episode.clock - episode.below_ms
    marks = (began + s * SECOND_MS for s in (rules.LOW_SECONDS, rules.GOVERNANCE_SECONDS))
    return min((mark for mark in marks if mark > now), default=NEVER)


def _next_window(state: AgentState, view: View) -> int:
    """The coming midnight, while the agent has days that are still to leave a window."""
    empty_from = 0
    if state.calibration:
        empty_from = state.calibration.by_day.newest + rules.WINDOW_DAYS
    if state.swarm:
        empty_from = max(empty_from, state.swarm.newest + view.settings.swarm_days)
    return (view.today + 1) * DAY_MS if view.today < empty_from else NEVER
