"""The figures of a whole tenant that alerts need, kept up without visiting every agent."""

from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.model import Card, View
from fleetpulse.scorers.swarm.regime import swarm_card
from fleetpulse.scorers.swarm.sums import Days, window_days
from fleetpulse.scorers.tenant.summary import summarise
from fleetpulse.scorers.tenant.totals import DatedSums


class TenantView:
    def __init__(self) -> None:
        self.armed: set[str] = set()
        self.dormant: set[str] = set()
        self._sums = DatedSums()
        self._summed: dict[str, Days] = {}
        self._stale: dict[str, AgentState] = {}

    def notice(self, state: AgentState, view: View) -> None:
        agent, liveness = state.agent, state.liveness
        armed = liveness.armed and liveness.limit_seconds(view.settings) > 0
        (self.armed.add if armed else self.armed.discard)(agent)
        (self.dormant.add if liveness.state == "dormant" else self.dormant.discard)(agent)
        if state.swarm:
            self._stale[agent] = state

    def swarm(self, view: View) -> Card | None:
        if not (self._stale or self._summed):
            return None
        while self._stale:
            agent, state = self._stale.popitem()
            self._sums.add(self._summed.get(agent, {}), -1)
            self._summed[agent] = summarise(state, view).swarm_days or {}
            self._sums.add(self._summed[agent], +1)
        return swarm_card(self._sums.over(window_days(view.today, view.settings)), view.settings)
