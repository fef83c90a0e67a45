from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.serve.history.search import Found
from fleetpulse.streams.serve.readmodel.recent import KEPT, RecentTransitions


def test_the_newest_are_kept_once_each():
    recent = RecentTransitions(Settings(redis="redis://127.0.0.1"))
    found = [
        Found(n, Transition(id=str(n), time=n, emitted=n, type="w.low", tenant="a", summary=""))
        for n in range(KEPT + 50)
    ]
    recent.add(found[100:])
    recent.add(found[:200])
    assert [entry.place[0] for entry in recent.entries] == list(range(KEPT + 49, 49, -1))
