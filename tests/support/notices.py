"""Short ways to write transitions, and a tracker that is driven by hand."""

from itertools import count

from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.mutes import Mutes
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.notify.messages import message_of
from fleetpulse.streams.notify.tracker import Tracker
from tests.support.actions import T0

PAGE = "https://pulse.example/"
_ids = count()


def event(type, time=T0, agent="builder", tenant="acme", **fields):
    fields = {"emitted": time, "summary": f"{agent or tenant}: {type}", **fields}
    return Transition(
        id=f"e{next(_ids)}", time=time, type=type, tenant=tenant, agent=agent, **fields
    )


def ending(opened, time, type="agent.resumed", **fields):
    return event(type, time, opened.agent, opened.tenant, resolves=opened.id, **fields)


class Listener:
    """Takes every message, and ticks every five seconds."""

    def __init__(self, now=T0, **settings):
        self.settings, self.now, self.mutes = Settings(**settings), now, Mutes()
        self.tracker, self.messages, self.times = Tracker(self.settings, now), [], []

    def play(self, *transitions, then_seconds=0):
        for each in transitions:
            self.until(each.emitted)
            self.tracker.add(each, self.now)
        self.until(self.now + then_seconds * SECOND_MS)
        return self.titles

    def until(self, time):
        while self.now < time:
            while notices := self.tracker.due(self.now, self.mutes):
                self.messages.append(message_of(notices[0], self.settings, PAGE))
                self.times.append(self.now)
                self.tracker.told(notices[0], self.now)
            self.now = min(time, self.now + 5 * SECOND_MS)

    @property
    def titles(self):
        return [each.title for each in self.messages]
