"""A tenant whose agents keep crashing and are often forgotten, and what must come of that."""

from collections import Counter
from itertools import chain, count

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.streams.kafka.forgetting import Forget

TENANT = "forgetful"


class Forgetting:
    def __init__(self, rng):
        self.forgotten = []
        """Each request's id, with each agent that it must forget."""
        self._rng, self._kept, self._ids = rng, {}, count()

    @property
    def kept(self):
        """The actions of each agent since it was last forgotten."""
        return list(chain(*self._kept.values()))

    def next(self, now, may_forget=True):
        """An action or a request. They must reach each partition in this order."""
        rng = self._rng
        agent = f"run-{rng.randrange(3)}"
        if not (may_forget and rng.random() < 0.12):
            action = Dispatch(time=now, tenant=TENANT, agent=agent, outcome="errored")
            self._kept.setdefault(agent, []).append(action)
            return action
        request = Forget(TENANT, agent if rng.random() < 0.7 else None, f"r-{next(self._ids)}")
        for name in [each for each in self._kept if request.agent in (None, each)]:
            del self._kept[name]
            self.forgotten.append((request.id, name))
        return request

    def wrong(self, transitions):
        own = [each for each in transitions if each.tenant == TENANT and each.agent]
        last = [each for each in own if each.type == "agent.forgotten"]
        told, asked = (
            Counter((e.details["request"], e.agent) for e in last),
            Counter(self.forgotten),
        )
        ended, resolved = {each.agent: each.emitted for each in last}, {e.resolves for e in own}
        failing = [e for e in own if e.type == "agent.failing" and e.id not in resolved]
        return {
            "agents forgotten twice or never": [*(told - asked), *(asked - told)],
            "left open by a forgotten agent": [
                each for each in failing if each.emitted < ended.get(each.agent, 0)
            ],
        }
