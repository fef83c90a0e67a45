"""W at the end of each recent day and session."""

from msgspec import Struct, field

from fleetpulse.scorers.days import MAX_WINDOW_DAYS
from fleetpulse.scorers.model import Card

_SESSIONS = 10


class WHistory(Struct, kw_only=True, omit_defaults=True, gc=False):
    day: int = 0
    daily: list[float | None] = field(default_factory=list)
    """One W a day, oldest first. The last is that of `day`, and still moves."""
    sessions: dict[str, float] = field(default_factory=dict)
    """Least recently active first."""

    def record(self, w: float | None, day: int, session: str | None) -> None:
        if day > self.day or not self.daily:
            self.daily = self._through(day) or [w]
            self.day = day
        self.daily[-1] = w
        if session is not None and w is not None:
            sessions = self.sessions
            if sessions.pop(session, None) is None and len(sessions) >= _SESSIONS:
                del sessions[next(iter(sessions))]
            sessions[session] = w

    def card(self, today: int) -> Card:
        return {
            "daily": self._through(today),
            "sessions": [{"session": name, "score": w} for name, w in self.sessions.items()],
        }

    def _through(self, day: int) -> list[float | None]:
        """A day with no action ends with the W of the day before."""
        quiet_days = min(day - self.day, MAX_WINDOW_DAYS)
        return (self.daily + self.daily[-1:] * quiet_days)[-MAX_WINDOW_DAYS:]
