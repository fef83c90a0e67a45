"""The whole fleet's latest transitions, as the history reads them, for the key in Redis."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Raw, json

from fleetpulse.schemas.encoding import transition_to_json
from fleetpulse.schemas.events import FORGOTTEN_TYPES, Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.attention import Who
from fleetpulse.streams.serve.history.search import Found

KEPT = 2000

Forgotten = dict[Who, int]
"""When each was forgotten."""


class Entry(NamedTuple):
    place: tuple[int, int, int, str]
    """When it was raised, its time, its offset and its id: the greatest is the newest."""
    who: Who
    json: Raw


class RecentTransitions:
    def __init__(self, settings: Settings) -> None:
        self.entries: list[Entry] = []
        """Newest first. The list is replaced and never changed, so any thread may read it."""
        self.forgotten: Forgotten = {}
        """The latest. This too is replaced and never changed."""
        self._wanted = bool(settings.redis)

    def add(self, found: Iterable[Found]) -> None:
        """Of a backlog, only those that can stay are encoded."""
        if not self._wanted:
            return
        found = list(found)
        if gone := {(t.tenant, t.agent): t.emitted or t.time for _, t in found if _forgets(t)}:
            earlier = [each for each in self.forgotten.items() if each[0] not in gone]
            self.forgotten = dict([*earlier, *gone.items()][-KEPT:])
            self.entries = [e for e in self.entries if e.place[0] > gone.get(e.who, 0)]
        floor = self.entries[-1].place if len(self.entries) == KEPT else ()
        new = [
            Entry(place, (each.tenant, each.agent), Raw(json.encode(transition_to_json(each))))
            for offset, each in found
            if (place := (each.emitted or each.time, each.time, offset, each.id)) > floor
            and not _forgets(each)
        ]
        if new:
            entries = {entry.place: entry for entry in (*self.entries, *new)}
            self.entries = [entries[place] for place in sorted(entries, reverse=True)[:KEPT]]


def _forgets(transition: Transition) -> bool:
    return transition.type in FORGOTTEN_TYPES
