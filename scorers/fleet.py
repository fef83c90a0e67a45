"""Every tenant and agent in memory, with a clock that is moved by hand.

This is the stream topology without Kafka: `score` and the tests drive it.
"""

from collections import Counter, defaultdict

from fleetpulse.schemas.actions import Action, AgentAction, TenantAction
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.agent import AgentState, advance, agent_card, step
from fleetpulse.scorers.core.caps import Caps
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.forgetting import forget_agent, forget_tenant, forgets_at
from fleetpulse.scorers.incidents.reports import IN_ORDER, Report
from fleetpulse.scorers.model import NEVER, View
from fleetpulse.scorers.tenant import Tenant, TenantState
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.scorers.tenant.summary import summarise


class Fleet:
    def __init__(self, settings: ScoringSettings) -> None:
        self.settings = settings
        self.tenants: dict[str, Tenant] = {}
        self.agents: defaultdict[str, dict[str, AgentState]] = defaultdict(dict)
        self.transitions: list[Transition] = []
        self.now = 0
        """The clock. A late action does not turn it back."""
        self._caps = Caps(settings)
        self._unsummarised: defaultdict[str, set[str]] = defaultdict(set)
        self._reports: defaultdict[str, list[Report]] = defaultdict(list)
        self._acted_at: dict[tuple[str, str], int] = {}
        """Of the agents that `forget_after_days` applies to."""
        # Keys are (is a tenant, tenant, agent): at one instant, agents come before their tenant.
        self._timers: Timers[tuple[bool, str, str]] = Timers()

    def apply(self, action: Action) -> None:
        """Move the clock to the action's time, and apply it. Raises Refused when over a cap."""
        self.advance(action.time)
        if isinstance(action, AgentAction):
            state = self._agent(action.tenant, action.agent)
            self.transitions += step(state, action, self.settings)
            if self.settings.of(state.tenant, state.agent).forget_after_days:
                self._acted_at[state.tenant, state.agent] = self.now
            self._agent_changed(state)
        elif isinstance(action, TenantAction):
            tenant = self._tenant(action.tenant)
            self.transitions += tenant.apply(action)
            if tenant.state.recalculations:
                self._summarise(action.tenant, View(self.now, self.settings))
                self.transitions += tenant.recalculate()
            self._tenant_changed(tenant)

    def advance(self, until: int) -> None:
        until = max(until, self.now)
        if until > self.now and self._reports:
            self.deliver_reports()
        for time, (is_tenant, name, agent) in self._timers.pop(until):
            if time > self.now:
                self.deliver_reports()
            self.now = max(self.now, time)
            if is_tenant:
                tenant = self.tenants[name]
                self._summarise(name, View(time, self.settings))
                self.transitions += tenant.advance(time)
                self._timers.set((True, name, ""), tenant.due)
            else:
                state = self.agents[name][agent]
                self.transitions += advance(state, time, self.settings)
                self._agent_changed(state)
                if time >= self._forgets_at(state):
                    self.forget(name, agent)
        self.now = until

    def forget(self, tenant: str, agent: str | None = None, request: str | None = None) -> None:
        """Delete an agent, or a tenant with all its agents, and resolve what was open."""
        if tenant not in self.tenants:
            return
        states = self.agents[tenant]
        for name in sorted(states) if agent is None else states.keys() & {agent}:
            state = states.pop(name)
            self.transitions += forget_agent(state, self.now, self.settings, request)
            self._reports[tenant] += state.reports.take(name)
            self._unsummarised[tenant].discard(name)
            self._acted_at.pop((tenant, name), None)
            self._timers.discard((False, tenant, name))
            self._caps.count(tenant, name, -1)
            self.tenants[tenant].remove(name)
            self.tenants[tenant].changed.discard(name)
            self._tenant_changed(self.tenants[tenant])
        if agent is None:
            self.transitions += forget_tenant(self.tenants.pop(tenant), self.now, request or tenant)
            for by_tenant in (self.agents, self._reports, self._unsummarised):
                by_tenant.pop(tenant, None)
            self._timers.discard((True, tenant, ""))
            self._caps.count(tenant, None, -1)

    def deliver_reports(self) -> None:
        """Tenants take an instant's reports together, so that the order of ties cannot matter."""
        for name in sorted(self._reports):
            tenant = self.tenants[name]
            if raised := tenant.take(sorted(self._reports.pop(name), key=IN_ORDER)):
                self.transitions += raised
                self._timers.set((True, name, ""), tenant.due)

    def finish(self, now: int) -> None:
        """Move the clock to `now`, and judge the minute that it cuts short."""
        self.advance(now)
        self.deliver_reports()
        for name, tenant in self.tenants.items():
            self._summarise(name, View(now, self.settings))
            tenant.state.judge_at = min(tenant.state.judge_at, now)
            self.transitions += tenant.advance(now)

    def scorecard(self, view: View) -> dict[str, TenantCard]:
        """The `tenants` object of the scorecard."""
        self.deliver_reports()
        cards: dict[str, TenantCard] = {}
        for name, tenant in sorted(self.tenants.items()):
            states = self.agents[name]
            self._unsummarised[name].update(states)
            self._summarise(name, view, for_cards=True)
            relevance = tenant.relevance_cards(view)
            agents = {n: agent_card(states[n], view, relevance.get(n)) for n in sorted(states)}
            cards[name] = {**tenant.card(view), "agents": agents}
        return cards

    def overflow(self) -> Counter[str]:
        """How often each cap has been reached."""
        counts: Counter[str] = Counter()
        for name, tenant in self.tenants.items():
            for state in (tenant.state, *self.agents[name].values()):
                counts.update(state.overflow)
        return counts

    def _tenant(self, name: str) -> Tenant:
        if name not in self.tenants:
            self._admit(name, None)
            self.tenants[name] = Tenant(TenantState(tenant=name), self.settings)
        return self.tenants[name]

    def _agent(self, tenant: str, agent: str) -> AgentState:
        self._tenant(tenant)
        states = self.agents[tenant]
        if agent not in states:
            self._admit(tenant, agent)
            states[agent] = AgentState(tenant=tenant, agent=agent)
        return states[agent]

    def _admit(self, tenant: str, agent: str | None) -> None:
        self._caps.check(tenant, agent)
        self._caps.count(tenant, agent, +1)

    def _agent_changed(self, state: AgentState) -> None:
        due = min(state.due, self._forgets_at(state)) if self._acted_at else state.due
        self._timers.set((False, state.tenant, state.agent), due)
        if state.reports.size:
            self._reports[state.tenant] += state.reports.take(state.agent)
        waiting = self._unsummarised[state.tenant]
        if not waiting:
            self._tenant_changed(self.tenants[state.tenant])
        waiting.add(state.agent)

    def _forgets_at(self, state: AgentState) -> int:
        name = state.tenant, state.agent
        return forgets_at(self._acted_at.get(name, NEVER), self.settings.of(*name))

    def _tenant_changed(self, tenant: Tenant) -> None:
        tenant.notice(self.now)
        self._timers.set((True, tenant.state.tenant, ""), tenant.due)

    def _summarise(self, name: str, view: View, for_cards: bool = False) -> None:
        for agent in self._unsummarised.pop(name, ()):
            self.tenants[name].update(summarise(self.agents[name][agent], view, for_cards))
