"""The past of something that succeeds or fails: its latest outcomes in order, the rest as counts.

A change is looked for among the latest, so they can be left out of the baseline once it is found.
"""

from math import log

from msgspec import Struct

EMPTY = 1
FULL = 1 << 62

_BLOCK = 8
"""Outcomes leave the window so many at a time, which keeps most updates to one shift."""
_MEMORY = 1000.0
_IMPROVED = log(100_000)
"""The evidence at which a lull becomes all of the past. High: luck must not lower the baseline."""


class Outcomes(Struct, array_like=True, gc=False):
    window: int = EMPTY
    """One bit an outcome, the newest lowest and 1 for a failure, under a leading 1."""
    failures: float = 0.0
    count: float = 0.0
    """Of the outcomes before the window."""
    lull: tuple[float, int, int] | None = None
    """A CUSUM for a third as many failures as before: its evidence, failures and outcomes."""

    @property
    def size(self) -> int:
        return self.window.bit_length() - 1

    def latest(self, count: int) -> int:
        """How many of the newest `count` outcomes failed. They must be in the window."""
        return (self.window & ((1 << count) - 1)).bit_count()

    def totals(self) -> tuple[float, float]:
        """All failures, and all outcomes."""
        return self.failures + self.window.bit_count() - 1, self.count + self.size

    def add(self, failed: bool) -> None:
        self.window = window = self.window << 1 | failed
        if window >= FULL:
            self._retire()

    def keep(self, count: int) -> None:
        """Drop all of the window but its newest `count` outcomes."""
        self.window = self.window & ((1 << count) - 1) | 1 << count

    def cut(self, count: int) -> None:
        """Drop the newest `count` outcomes, and empty the rest of the window into the counts."""
        self.window >>= count
        self.restart(*self.totals())

    def restart(self, failures: float, count: float) -> None:
        """Let these counts be all of the past."""
        self.window, self.lull = EMPTY, None
        self._remember(failures, count)

    def _retire(self) -> None:
        kept = self.size - _BLOCK
        failures = (self.window >> kept).bit_count() - 1
        self.keep(kept)
        self._remember(self.failures + failures, self.count + _BLOCK)
        if self.lull or not failures:
            self._follow_lull(failures)

    def _remember(self, failures: float, count: float) -> None:
        if count > _MEMORY:
            failures, count = failures * _MEMORY / count, _MEMORY
        self.failures, self.count = failures, count

    def _follow_lull(self, failures: int) -> None:
        """Without this, a bad past would hide new incidents long after it was put right."""
        ratio = self.failures / (self.count + 1.0)
        if ratio < 0.02:
            self.lull = None
            return
        evidence, failed, count = self.lull or (0.0, 0, 0)
        evidence += (_BLOCK - failures) * log((1 - ratio / 3) / (1 - ratio)) - failures * log(3)
        failed, count = failed + failures, count + _BLOCK
        self.lull = (evidence, failed, count) if 0.0 < evidence < _IMPROVED else None
        if evidence >= _IMPROVED:
            self._remember(float(failed), float(count))
