"""Tells a transition that is old because the worker was behind from one that an import raised."""

from fleetpulse.schemas.events import Transition, is_old
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MINUTE_MS, SECOND_MS


class Lag:
    """What lag delays is dated after the watermark, or inside the stretch that it just jumped."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Deadlines are held for a grace after the jump, and a tenant hears from its agents later.
        grace_seconds = max(settings.grace_seconds, settings.import_grace_seconds)
        self._remember_ms = round(grace_seconds * SECOND_MS) + MINUTE_MS
        self._jumped_from = self._until = 0

    def note(self, before: int, after: int) -> None:
        if after - before > MINUTE_MS:
            if before >= self._until:
                self._jumped_from = before
            self._until = after + self._remember_ms

    def explains(self, transition: Transition, watermark: int) -> bool:
        since = self._jumped_from if watermark < self._until else watermark
        age_seconds = self._settings.of(transition.tenant, transition.agent).import_age_seconds
        in_transit_ms = age_seconds * SECOND_MS / 2
        return is_old(transition, age_seconds) and transition.time >= since - in_transit_ms
