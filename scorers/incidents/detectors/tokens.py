"""Do an agent's runs take far more tokens than they used to?

A CUSUM (Page, 1954) of "the same runs, three times as large" against "as usual", on the agent's
own density of sizes. The runs under suspicion stay out of that density until they prove harmless.
While the alarm is open, the same CUSUM runs the other way.

    >>> detector, settings = TokenDetector(), DetectorSettings()
    >>> any(detector.update(1000, settings) for _ in range(200))
    False
    >>> [detector.update(3000, settings) for _ in range(4)]
    [False, False, True, False]
    >>> round(detector.usual), round(detector.recent)
    (1000, 3000)
"""

from math import log

from msgspec import Struct, field

from fleetpulse.schemas.settings.detectors import DetectorSettings
from fleetpulse.scorers.incidents.detectors import Ending
from fleetpulse.scorers.incidents.detectors.sizes import STEP, TRIPLE, Sizes, size_of, tokens_of

_LEAST_PAST = 5
_LEAST_RUNS, _MOST_RUNS = 3, 64
"""The lengths of a stretch that can open the alarm."""
_RECENT_RUNS = 20
_UNSEEN = 0.003
"""The density of a size unlike any before, times the runs in the past."""
_RECOVERED = 8.0
_RECOVERY_RUNS = 6
"""The fewest runs that can close the alarm."""
_RECOVERING = 3.0
"""At this evidence, settling waits to see whether a recovery completes."""


class TokenDetector(Struct, array_like=True, gc=False):
    past: Sizes = field(default_factory=Sizes)
    held: bytes = b""
    """The latest sizes that are kept out of the past: those under suspicion, or in the incident."""
    remainder: float = 0.0
    """What rounding took from a size is added to the next, so that their mean stays exact."""
    evidence: float = 0.0
    """The CUSUM, as log odds: of a rise, or while alarmed, of a recovery."""
    level: float = 0.0
    """The mean size lately."""
    stretch: int = 0
    """The runs since the rise began."""
    total: float = 0.0
    """The sum of their sizes, until the alarm opens."""
    rise: float = 0.0
    """The steps that the alarm has to come down by. 0 when there is none."""
    ending: Ending = "recovered"

    @property
    def alarmed(self) -> bool:
        return self.rise > 0.0

    @property
    def usual(self) -> float | None:
        return tokens_of(self.past.center) if self.past.runs else None

    @property
    def recent(self) -> float | None:
        return tokens_of(self.level) if self.past.runs else None

    def update(self, tokens: int, settings: DetectorSettings) -> bool:
        """Take in a run's tokens. True if that opens or closes the alarm."""
        size, least = size_of(tokens), log(settings.tokens_min_rise) / STEP
        stored = max(round(size + self.remainder), 0)
        self.remainder += size - stored
        self.held = self.held[1 - _MOST_RUNS :] + bytes((stored,))
        self.stretch += 1
        if self.alarmed:
            return self._follow(size, least, settings.tokens_settle_runs)

        past = self.past
        self.total += size
        self.level += (size - self.level) / min(len(past.runs) + self.stretch, _RECENT_RUNS)
        if len(past.runs) >= _LEAST_PAST:
            self.evidence += self._weigh(size, max(TRIPLE, least), least)
            if self.evidence > 0.0 and self.stretch < _MOST_RUNS:
                return self._open_if_sure(least, settings.tokens_threshold)
            past.judge_blend(size)
        past.extend(self.held, self.remainder)
        self._rest()
        return False

    def _weigh(self, size: float, rise: float, least: float) -> float:
        """The log likelihood ratio of one run, for sizes that are `rise` steps above the usual."""
        past, count = self.past, len(self.past.runs)
        risen, unseen = past.density(size - rise), _UNSEEN / count
        usual = past.density(size) + unseen
        # A large run says little against a rise, even if it fits a rise of another height.
        large = size > past.center + least
        odds = max((risen + unseen) / usual, 0.4) if large else max(risen / usual, 0.02)
        # One run in n sets a record by chance, so no run is worth more than that.
        most = 0.7 * count
        # Neither density knows sizes far above the past. They speak for a rise, unless strays as
        # large have come before.
        if (beyond := size - past.top - least) > 0.0:
            leap = min(0.1 * count * (1.0 + beyond / past.spread), most)
            odds = max(odds, leap / (1 + 2 * past.strays))
        return log(min(odds, most, 60.0))

    def _open_if_sure(self, least: float, threshold: float) -> bool:
        past, stretch = self.past, self.stretch
        if stretch < _LEAST_RUNS:
            return False
        # The density is only an estimate. Its errors add up in a wide or lumpy one, with a short
        # past and over a long stretch, so each of those raises the bar.
        bar = log(threshold) + 0.9 * min(past.spread * STEP, 1.5) + 5.0 * min(past.lumpy, 0.45)
        bar += (0.7 * bar * stretch + 50.0) / len(past.runs)
        level = self.total / stretch
        if self.evidence < bar or level < past.center + least:
            return False
        self.level, self.evidence = level, 0.0
        self.rise = self._rise(least)
        return True

    def _follow(self, size: float, least: float, settle: int) -> bool:
        weight = min(-self._weigh(size, self.rise, least), _RECOVERED / (_RECOVERY_RUNS - 0.25))
        self.evidence = max(self.evidence + weight, 0.0)
        self.level += (size - self.level) / min(self.stretch, _RECENT_RUNS)
        if self.evidence >= _RECOVERED:
            self.level, self.ending = sum(self.held[-_RECOVERY_RUNS:]) / _RECOVERY_RUNS, "recovered"
        elif self.stretch >= settle and self.evidence < _RECOVERING:
            self.past, self.ending = Sizes(lumpy=self.past.lumpy), "new_normal"
            self.past.extend(self.held, 0.0)
        else:
            if not self.evidence:
                self.rise = self._rise(least)
            return False
        self._rest()
        return True

    def _rise(self, least: float) -> float:
        """At most threefold, or a partial recovery from a steep rise would pass for a whole one."""
        return max(min(self.level - self.past.center, float(TRIPLE)), least)

    def _rest(self) -> None:
        self.held, self.stretch = b"", 0
        self.evidence = self.total = self.rise = 0.0
