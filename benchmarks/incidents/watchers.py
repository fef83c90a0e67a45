"""fleetpulse's three detectors at their defaults, behind the one interface that trials use."""

from collections.abc import Callable
from typing import Protocol

from fleetpulse.schemas.settings.detectors import DetectorSettings
from fleetpulse.scorers.incidents.detectors.crashes import CrashDetector
from fleetpulse.scorers.incidents.detectors.tokens import TokenDetector
from fleetpulse.scorers.incidents.detectors.tools import ToolDetector

_SETTINGS = DetectorSettings()


class Watcher(Protocol):
    def opens(self, value: int) -> bool:
        """Take in a value. True if that raises an alarm."""

    @property
    def alarmed(self) -> bool: ...


Build = Callable[[], Watcher]


class Crashes(CrashDetector):
    def opens(self, value: int) -> bool:
        return self.update(bool(value), _SETTINGS) and self.alarmed


class Tools(ToolDetector):
    def opens(self, value: int) -> bool:
        return self.update(bool(value), _SETTINGS) and self.alarmed


class Tokens(TokenDetector):
    def opens(self, value: int) -> bool:
        return self.update(value, _SETTINGS) and self.alarmed
