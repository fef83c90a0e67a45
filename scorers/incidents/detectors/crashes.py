"""Does an agent crash far more than it used to?

The surge test, and one plain rule beside it: a streak of crashes is told at once if the agent
seldom crashed before. After ten runs, the test alone cannot tell a good agent from a lucky one.

    >>> detector, settings = CrashDetector.after(runs=20, errored=0), DetectorSettings()
    >>> [detector.update(True, settings) for _ in range(6)]
    [False, False, False, False, True, False]
    >>> detector.usual, detector.recent, detector.stretch
    (0.0, 1.0, 5)
"""

from typing import Self

from fleetpulse.schemas.settings.detectors import DetectorSettings
from fleetpulse.scorers.incidents.detectors.failures import MODERATE, FailureDetector
from fleetpulse.scorers.incidents.detectors.surge import Hypotheses, surge

_TESTED = Hypotheses(floor=0.02, rises=((0.28, 0.85), (0.68, 0.12), (0.98, 0.03)), caution=6.0)
_LEAST_CRASHES = 4


class CrashDetector(FailureDetector, array_like=True, gc=False):
    @classmethod
    def after(cls, runs: int, errored: int) -> Self:
        """A detector whose past is these totals."""
        detector = cls()
        if runs > 0:
            ratio = min(max(errored, 0), runs) / runs
            count = float(min(runs, 1 << 53))
            detector.restart(ratio * count, count)
            detector.settled = runs >= 100 and detector.ceiling < ratio < MODERATE
        return detector

    def update(self, errored: bool, settings: DetectorSettings) -> bool:
        """Take in a finished run. True if that opens or closes the alarm."""
        if self.alarm:
            return self._follow(self.alarm, errored, settings.failing_settle_runs)
        self.add(errored)
        if not errored:
            return False
        odds, stretch = surge(self, _TESTED, self.ceiling, _LEAST_CRASHES)
        if odds >= settings.failing_threshold:
            self._open(stretch)
        elif self._is_rare_streak(settings.failing_streak_runs):
            self._open(settings.failing_streak_runs)
        return self.alarmed

    def _is_rare_streak(self, length: int) -> bool:
        if self.size < length or self.latest(length) < length:
            return False
        crashes, runs = self.totals()
        crashes, runs = crashes - length, runs - length
        # Seldom is 5%, with some room for the bad luck of a short past.
        return crashes <= min(runs / 10, 1.5 + runs / 20)
