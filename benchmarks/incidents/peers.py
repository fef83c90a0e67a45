"""The detectors to compare with, and how each gets its threshold. Needs river."""

from collections.abc import Callable, Sequence
from functools import partial
from math import log, sqrt

from river import drift

from benchmarks.incidents.watchers import Build, Watcher

Peer = Callable[[float], Watcher]
"""A detector with every parameter chosen but its threshold."""


class PageHinkley:
    alarmed = False

    def __init__(self, delta: float, scale: Callable[[int], float], threshold: float) -> None:
        self._test = drift.PageHinkley(delta=delta, threshold=threshold, alpha=1, mode="up")
        self._scale = scale

    def opens(self, value: int) -> bool:
        self._test.update(self._scale(value))
        return bool(self._test.drift_detected)


class _Cusum:
    """Page's test, told which change will come. It learns its baseline as a running mean."""

    alarmed = False

    def __init__(self, threshold: float) -> None:
        self._threshold, self._sum = threshold, 0.0

    def _add(self, evidence: float) -> bool:
        self._sum = max(0.0, self._sum + evidence)
        if self._sum < self._threshold:
            return False
        self._sum = 0.0
        return True


class RatioCusum(_Cusum):
    def __init__(self, risen: float, threshold: float) -> None:
        super().__init__(threshold)
        self._risen, self._failures, self._count = risen, 1, 10

    def opens(self, value: int) -> bool:
        usual = self._failures / self._count
        risen = max(self._risen, usual)
        self._failures += value
        self._count += 1
        return self._add(log(risen / usual if value else (1 - risen) / (1 - usual)))


class TripleCusum(_Cusum):
    """For log-normal tokens, after ten runs to learn their mean and variance."""

    _count, _mean, _squares = 0, 0.0, 0.1

    def opens(self, value: int) -> bool:
        self._count += 1
        gap = log(value) - self._mean
        evidence = log(3) * (gap - log(3) / 2) * self._count / self._squares
        self._mean += gap / self._count
        self._squares += gap * (log(value) - self._mean)
        return self._count > 10 and self._add(evidence)


def tuned(peer: Peer, steady: Sequence[list[int]], allowed: int) -> Build:
    """The lowest threshold, to within 2%, that raises no more false alarms than `allowed`."""
    low, high = 1.0, 100.0
    while high > 1.02 * low:
        middle, alarms = sqrt(low * high), 0
        for life in steady:
            alarms += sum(map(peer(middle).opens, life))
            if alarms > allowed:
                break
        low, high = (middle, high) if alarms > allowed else (low, middle)
    return partial(peer, high)
