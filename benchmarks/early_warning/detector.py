"""What the benchmark asks of a detector, and fleetpulse's own in that form."""

from typing import Protocol

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.model import Context, Subject
from fleetpulse.scorers.warning import EarlyWarning

_DEFAULTS = ScoringSettings()


class Detector(Protocol):
    def alarms(self, channel: str, x: float) -> bool: ...


class Fleetpulse:
    """The product's detector, given values as the step gives them."""

    def __init__(self, settings: ScoringSettings = _DEFAULTS) -> None:
        self._warning = EarlyWarning()
        self._ctx = Context(Subject(tenant="benchmark"), "agent", settings, [])

    def alarms(self, channel: str, x: float) -> bool:
        self._warning.observe(channel, x, 1.0, 0, self._ctx)
        out = self._ctx.out
        return bool(out) and out.pop().type == "w.declining"
