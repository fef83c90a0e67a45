"""The rhythm at which an agent starts, if it has one, learnt from its starts alone.

A start about one period after the last is a beat. Random starts seldom give many beats in a row,
and each stray costs several, so an agent that people start at will never has a rhythm.
"""

from msgspec import Struct, field

from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.scorers.core import packed

_BEATS = 11  # between a dozen runs
_SAME_START, _LONGEST_START_MS = 0.1, 2 * HOUR_MS
"""Runs within this share of a period are one start, as when a job fans out."""
_JITTER, _MOST_JITTER_MS = 0.25, 90 * MINUTE_MS
"""The second keeps a person who comes by on most days from passing for a daily job."""
_PATIENCE = 2.5
"""Periods of waiting, so that one missed beat is forgiven."""
_LEAST_WAIT_MS = MINUTE_MS
_STRAY_COST, _MOST_CREDIT = 4, 12
_BEATS_BETWEEN_RESTS = 3
_REST_TO_WORK = 24
"""After shorter work, the pause is the period: a job that starts its runs a second apart."""
_RESTS = 32
_CLOCK_CHANGE_MS = HOUR_MS


class Rhythm(Struct, array_like=True, gc=False):
    last: int = -1
    """The last beat."""
    period: float = 0.0
    since: int = 0
    beats: int = 0
    credit: int = 0
    unbroken: int = 0
    """Beats since the last rest."""
    rests: bytearray = field(default_factory=bytearray)
    """The start and the length of each of the last long pauses."""

    @property
    def kept(self) -> bool:
        """For a day, and a dozen runs."""
        return self.beats >= _BEATS and self.last + self.period - self.since >= DAY_MS

    def note(self, start: int) -> None:
        gap, period = start - self.last, self.period
        if self.last < 0:
            self.last = start
        elif gap > min(_SAME_START * period, _LONGEST_START_MS):
            ratio = gap / period if period else 0.0
            self._judge(gap, ratio)
            if self.credit < 0:
                self.period, self.since, self.rests = float(gap), self.last, bytearray()
                self.beats, self.credit, self.unbroken = 1, 0, 1
            elif ratio < 1 - _JITTER:
                return  # A run by hand between two beats.
            self.last = start

    def late_at(self) -> int:
        """When the next start is overdue: after a rest, if one has begun at such a time before."""
        late = self.last + max(_PATIENCE * self.period, _LEAST_WAIT_MS)
        near = _CLOCK_CHANGE_MS + min(self.period, 3 * HOUR_MS)
        times = packed.floats(self.rests)
        for began, length in zip(times[::2], times[1::2], strict=True):
            days = round((self.last - began) / DAY_MS)
            again = began + days * DAY_MS
            # A night recurs across a long weekend. In the first week, no weekday is known yet.
            daily = (length < DAY_MS and days <= 4) or self.last - self.since < 7 * DAY_MS
            if days and abs(self.last - again) <= near and (daily or days in (7, 14)):
                late = max(late, again + length + (_PATIENCE - 1) * self.period + _CLOCK_CHANGE_MS)
        return round(late)

    def _judge(self, gap: int, ratio: float) -> None:
        jitter = min(_JITTER, _MOST_JITTER_MS / (self.period or 1))
        if abs(ratio - 1) <= jitter:
            self.beats, self.unbroken = self.beats + 1, self.unbroken + 1
            self.period += (gap - self.period) / min(self.beats, 8)
            self.credit = min(self.credit + 1, _MOST_CREDIT)
        elif abs(ratio - 2) <= jitter:
            self.credit -= 1
        elif ratio <= _PATIENCE:
            self.credit -= _STRAY_COST
        elif self.unbroken >= (
            1 if self.kept else max(_BEATS_BETWEEN_RESTS, ratio / _REST_TO_WORK)
        ):
            packed.push(self.rests, self.last, 2 * _RESTS + 1)
            packed.push(self.rests, gap, 2 * _RESTS)
            self.unbroken = 0
        else:
            self.credit = -1  # Two long pauses in a row are a new period, or none.
