"""What crashes and failed calls share: the baseline, and an alarm from its opening to its end.

While it is open the baseline stands still, and a CUSUM (Page, 1954) weighs the usual ratio against
the recent one. Closing takes evidence too, so the alarm does not flap.
"""

from msgspec import Struct

from fleetpulse.scorers.incidents.detectors import Ending
from fleetpulse.scorers.incidents.detectors.outcomes import EMPTY, FULL, Outcomes

MODERATE = 0.375
"""Only a ratio under this becomes the new normal. It is four standard errors from a half."""

_CEILING, _SETTLED_CEILING = 0.25, 0.4
_RECOVERED = 16_000.0
_RECOVERING = 20.0
"""At these odds, settling waits to see whether a recovery completes."""
_RECENT = 32
"""How many outcomes `recent` looks back."""


class Alarm(Struct, array_like=True, gc=False):
    recent: float
    weight: int
    """The outcomes behind `recent`."""
    recovery: float = 1.0
    """A CUSUM, as odds. The window holds the outcomes since it was last at rest."""
    failures: int = 0
    count: int = 0
    """Since the alarm opened, or was last found too severe to settle."""

    def weigh(self, failed: bool, usual: float) -> None:
        # At most a half, or a partial recovery from an outage would pass for a whole one.
        rise = min(max((self.recent - usual) / (1.0 - usual), 0.2), 0.5)
        odds = usual / (usual + rise * (1.0 - usual)) if failed else 1.0 / (1.0 - rise)
        self.recovery = max(1.0, self.recovery * odds)
        self.weight = min(self.weight + 1, _RECENT)
        self.recent += (failed - self.recent) / self.weight
        self.failures += failed
        self.count += 1


class FailureDetector(Outcomes, array_like=True, gc=False):
    alarm: Alarm | None = None
    stretch: int = 0
    ending: Ending = "recovered"
    settled: bool = False
    """Whether a raised ratio has been accepted as normal."""

    @property
    def alarmed(self) -> bool:
        return self.alarm is not None

    @property
    def usual(self) -> float | None:
        failures, count = (self.failures, self.count) if self.alarm else self.totals()
        return failures / count if count else None

    @property
    def recent(self) -> float | None:
        if self.alarm:
            return self.alarm.recent
        count = min(self.size, _RECENT)
        return self.latest(count) / count if count else self.usual

    @property
    def ceiling(self) -> float:
        """The highest ratio that passes for steady. One above a quarter is told once first."""
        return _SETTLED_CEILING if self.settled else _CEILING

    def _open(self, stretch: int) -> None:
        self.alarm = Alarm(self.latest(stretch) / stretch, stretch)
        self.stretch = stretch
        self.cut(stretch)

    def _follow(self, alarm: Alarm, failed: bool, settle: int) -> bool:
        """Take in an outcome while the alarm is open. True if that closes it."""
        alarm.weigh(failed, min(max((self.failures + 0.5) / (self.count + 10), 0.02), self.ceiling))
        self.window = self.window << 1 | failed if alarm.recovery > 1.0 else EMPTY
        if self.window >= FULL >> 1:
            self.keep(self.size - 1)
        if alarm.recovery >= _RECOVERED:
            self.alarm, self.ending = None, "recovered"
        elif alarm.count >= settle and alarm.recovery < _RECOVERING:
            if alarm.failures < MODERATE * alarm.count and alarm.recent < 0.5:
                self.restart(float(alarm.failures), float(alarm.count))
                self.alarm, self.ending, self.settled = None, "new_normal", True
            alarm.failures = alarm.count = 0
        return self.alarm is None
