"""A tenant whose agents keep crashing and are often forgotten, and what must come of that."""

from collections import Counter
from itertools import chain, count, pairwise

from fleetpulse.schemas.actions import Dispatch, Maturity, ToolCall
from fleetpulse.schemas.events import DORMANCY_TYPES, FORGOTTEN_TYPES
from fleetpulse.schemas.vocabulary import DIMENSIONS
from fleetpulse.streams.kafka.forgetting import Forget

TENANT = "forgetful"


class Forgetting:
    def __init__(self, rng, calls=False):
        """With `calls`, a request must be in all its partitions before the next action is sent."""
        self.forgotten = []
        """Each request's id, with each agent that it must forget."""
        self._rng, self._kept, self._ids, self._calls = rng, {}, count(), calls

    @property
    def kept(self):
        """The actions of the tenant and of each agent since it was last forgotten."""
        return list(chain(*self._kept.values()))

    def next(self, now, may_forget=True):
        """An action or a request. They must reach each partition in this order."""
        rng = self._rng
        agent = f"run-{rng.randrange(3)}"
        if not (may_forget and rng.random() < 0.12):
            action = self._action(agent, time=now, tenant=TENANT)
            self._kept.setdefault(getattr(action, "agent", None), []).append(action)
            return action
        request = Forget(TENANT, agent if rng.random() < 0.7 else None, f"r-{next(self._ids)}")
        for name in [each for each in self._kept if request.agent in (None, each)]:
            del self._kept[name]
            self.forgotten += [(request.id, name)] if name else []
        return request

    def _action(self, agent, **envelope):
        if (draw := self._rng.random()) < 0.15:
            scores = dict.fromkeys(DIMENSIONS, self._rng.randrange(5))
            return Maturity(family=agent, scores=scores, **envelope)
        if draw < 0.3 and self._calls:  # Only with its tenant, since its counts outlast it.
            return ToolCall(agent="caller", tool="sql", outcome="ok", **envelope)
        return Dispatch(agent=agent, outcome="errored", **envelope)

    def wrong(self, transitions):
        own = [each for each in transitions if each.tenant == TENANT and each.agent]
        last = [each for each in own if each.type == "agent.forgotten"]
        told, asked = (
            Counter((e.details["request"], e.agent) for e in last),
            Counter(self.forgotten),
        )
        ended, resolved = {each.agent: each.emitted for each in last}, {e.resolves for e in own}
        failing = [e for e in own if e.type == "agent.failing" and e.id not in resolved]
        lives = {}
        for each in transitions:
            if each.tenant == TENANT and each.type not in DORMANCY_TYPES:  # in one topic's order
                lives.setdefault(each.agent, []).append(each)
        return {
            "hidden from the history": [
                later
                for events in lives.values()
                for earlier, later in pairwise(events)
                if earlier.type in FORGOTTEN_TYPES and later.emitted <= earlier.emitted
            ],
            "agents forgotten twice or never": [*(told - asked), *(asked - told)],
            "left open by a forgotten agent": [
                each for each in failing if each.emitted < ended.get(each.agent, 0)
            ],
        }
