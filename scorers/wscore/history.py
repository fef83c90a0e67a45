"""W at the end of each recent day and session."""

from math import isnan, nan
from typing import TypedDict

from msgspec import Struct, field

from fleetpulse.scorers.core import packed
from fleetpulse.scorers.core.days import MAX_WINDOW_DAYS

_SESSIONS = 10


class SessionCard(TypedDict):
    session: str
    score: float


class HistoryCard(TypedDict):
    daily: list[float | None]
    sessions: list[SessionCard]


class WHistory(Struct, kw_only=True, omit_defaults=True, gc=False):
    day: int = -1
    latest: float | None = None
    """The W of `day`, which still moves."""
    earlier: bytearray = field(default_factory=bytearray)
    """One W for each day before, oldest first, with NaN where there was none."""
    sessions: dict[str, float] = field(default_factory=dict)
    """Least recently active first."""

    def record(self, w: float | None, day: int, session: str | None) -> None:
        if day > self.day:
            self.earlier, self.day = self._through(day - 1), day
        self.latest = w
        if session is not None and w is not None:
            sessions = self.sessions
            if sessions.pop(session, None) is None and len(sessions) >= _SESSIONS:
                del sessions[next(iter(sessions))]
            sessions[session] = w

    def card(self, today: int) -> HistoryCard:
        return {
            "daily": [None if isnan(w) else w for w in packed.floats(self._through(today))],
            "sessions": [{"session": name, "score": w} for name, w in self.sessions.items()],
        }

    def _through(self, day: int) -> bytearray:
        """A day with no action ends with the W of the day before."""
        days = self.earlier.copy()
        if self.day >= 0:
            for _ in range(1 + min(max(day - self.day, 0), MAX_WINDOW_DAYS)):
                packed.push(days, nan if self.latest is None else self.latest, MAX_WINDOW_DAYS)
        return days
