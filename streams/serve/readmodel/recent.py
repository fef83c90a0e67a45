"""The whole fleet's latest transitions, as the history reads them, for the key in Redis."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Raw, json

from fleetpulse.schemas.encoding import transition_to_json
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.serve.history.search import Found

KEPT = 2000


class Entry(NamedTuple):
    place: tuple[int, int, int, str]
    """When it was raised, its time, its offset and its id: the greatest is the newest."""
    json: Raw


class RecentTransitions:
    def __init__(self, settings: Settings) -> None:
        self.entries: list[Entry] = []
        """Newest first. The list is replaced and never changed, so any thread may read it."""
        self._wanted = bool(settings.redis)

    def add(self, found: Iterable[Found]) -> None:
        """Of a backlog, only those that can stay are encoded."""
        if not self._wanted:
            return
        floor = self.entries[-1].place if len(self.entries) == KEPT else ()
        new = [
            Entry(place, Raw(json.encode(transition_to_json(each))))
            for offset, each in found
            if (place := (each.emitted or each.time, each.time, offset, each.id)) > floor
        ]
        if new:
            entries = {entry.place: entry for entry in (*self.entries, *new)}
            self.entries = [entries[place] for place in sorted(entries, reverse=True)[:KEPT]]
