"""Does a tool fail far more than it used to?

The surge test, made deaf to bursts. Real calls fail in clusters: an agent retries a command, or
parallel calls fall together. So every tool is expected to fail a tenth of its calls for a while,
whatever its record, and a handful of failures is never an incident.

    >>> detector, settings = ToolDetector(), DetectorSettings()
    >>> [detector.update(True, settings) for _ in range(9)].index(True) + 1
    8
"""

from fleetpulse.schemas.settings.detectors import DetectorSettings
from fleetpulse.scorers.incidents.detectors.failures import FailureDetector
from fleetpulse.scorers.incidents.detectors.surge import Hypotheses, surge

_TESTED = Hypotheses(floor=0.1, rises=((0.25, 0.2), (0.68, 0.7), (0.98, 0.1)), credit=(1.5, 25.0))


class ToolDetector(FailureDetector, array_like=True, gc=False):
    def update(self, failed: bool, settings: DetectorSettings) -> bool:
        """Take in a call. True if that opens or closes the alarm."""
        if self.alarm is not None:
            return self._follow(self.alarm, failed, settings.tool_settle_calls)
        self.add(failed)
        if not failed:
            return False
        odds, stretch = surge(self, _TESTED, self.ceiling, settings.tool_min_failures)
        if odds >= settings.tool_threshold:
            self._open(stretch)
        return self.alarmed
