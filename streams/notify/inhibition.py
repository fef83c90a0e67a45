"""Which conditions need no message, since a graver one tells of the same trouble."""

from collections import defaultdict
from collections.abc import Iterable

from fleetpulse.scorers.incidents.declaration import OUTAGE
from fleetpulse.streams.notify.conditions import ALERTING, Condition

FAILING, TOOL_FAILING = "agent.failing", "tool.failing"

_OF_ALERT = {concern.alert: name for name, concern in ALERTING.items()}
_INHIBITED_BY = {
    name: _OF_ALERT.get(concern.alert.inhibited_by)
    for name, concern in ALERTING.items()
    if concern.alert
}


class Inhibition:
    def __init__(self, conditions: Iterable[Condition], slack_ms: int) -> None:
        """Two conditions that are less than `slack_ms` apart count as being at one time."""
        self._slack_ms = slack_ms
        self._held: dict[tuple[str, str], dict[str | None, list[Condition]]] = defaultdict(dict)
        for each in conditions:
            agents = self._held[each.opened.tenant, each.concern]
            agents.setdefault(each.opened.agent, []).append(each)

    def inhibitor(self, condition: Condition) -> Condition | None:
        concern, agent = condition.concern, condition.opened.agent
        graver = _INHIBITED_BY[concern]
        if concern == TOOL_FAILING:
            # Where the tool's users all crash, it is the outage's cause or its effect.
            users = condition.opened.details.get("agents") or [None]
            crash = all(self._beside(condition, FAILING, str(user)) for user in users)
            graver = OUTAGE.name if crash else None
        subject = None if graver == OUTAGE.name else agent
        if graver and (found := self._beside(condition, graver, subject)):
            return found
        return None if agent else self._only_agent(condition)

    def _only_agent(self, condition: Condition) -> Condition | None:
        """A tenant's figure is no news if an import, or one agent alone, has dragged it down."""
        agents = filter(None, self._held[condition.opened.tenant, condition.concern])
        found = [c for a in agents if (c := self._beside(condition, condition.concern, a))]
        return found[0] if found and sum(not each.imported for each in found) <= 1 else None

    def _beside(self, condition: Condition, concern: str, agent: str | None) -> Condition | None:
        others = self._held[condition.opened.tenant, concern].get(agent, ())
        return next(
            (c for c in others if self._reaches(c, condition) and self._reaches(condition, c)), None
        )

    def _reaches(self, one: Condition, other: Condition) -> bool:
        return one.closed is None or one.closed.time + self._slack_ms >= other.opened.time
