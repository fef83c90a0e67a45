"""The measurements: false alarms, the delay to an alarm, and what happens after one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import sqrt
from random import Random
from statistics import fmean, stdev

from benchmarks.conversations import Call
from benchmarks.incidents.sources import Source
from benchmarks.incidents.watchers import Build, Watcher

PATIENCE = 300
"""A wait is cut off here, and counts as this long."""


@dataclass(frozen=True)
class Rate:
    alarms: int
    observations: int

    @property
    def in_10k(self) -> float:
        return self.alarms / self.observations * 1e4

    def __str__(self) -> str:
        return f"{self.in_10k:.2f} ± {sqrt(self.alarms) / self.observations * 1e4:.2f}"


@dataclass(frozen=True)
class Waits:
    each: list[int]

    @property
    def mean(self) -> float:
        return fmean(self.each)

    def within(self, limit: int) -> float:
        return fmean(wait <= limit for wait in self.each)

    def __str__(self) -> str:
        error, missed = stdev(self.each) / sqrt(len(self.each)), 1 - self.within(PATIENCE - 1)
        return f"{self.mean:.1f} ± {error:.1f}" + (f" ({missed:.0%})" if missed >= 0.005 else "")


@dataclass(frozen=True)
class Change:
    before: Source
    history: int
    after: Source


def lives(source: Source, life: int, total: int, seed: str) -> Iterator[list[int]]:
    rng = Random(seed)
    return (list(islice(source(rng), life)) for _ in range(total // life))


def by_tool(calls: Iterable[Call]) -> list[list[int]]:
    outcomes = defaultdict[str, list[int]](list)
    for call in calls:
        outcomes[call.tool].append(call.failed)
    return list(outcomes.values())


def false_alarms(build: Build, steady: Iterable[list[int]]) -> Rate:
    """Each life has a new detector, and counts from its first observation."""
    alarms = observations = 0
    for life in steady:
        alarms += sum(map(build().opens, life))
        observations += len(life)
    return Rate(alarms, observations)


def delays(build: Build, change: Change, trials: int, seed: str) -> Waits:
    return Waits([_until(True, each, after) for each, _, after in _at(build, change, trials, seed)])


def aftermath(
    build: Build, change: Change, length: int, trials: int, seed: str
) -> tuple[Waits, Waits]:
    """An incident lasts `length`. The waits for it to close, and then for a second to open."""
    closings, seconds = list[int](), list[int]()
    for watcher, before, after in _at(build, change, trials, seed):
        if sum(map(watcher.opens, islice(after, length))) and watcher.alarmed:
            closings.append(_until(False, watcher, before))
            if not watcher.alarmed:
                seconds.append(_until(True, watcher, after))
    return Waits(closings), Waits(seconds)


def lasting(
    build: Build, change: Change, length: int, trials: int, seed: str
) -> tuple[float, float]:
    """A change lasts `length`. The shares that were told more than once, and are still open."""
    ends = [
        (sum(map(watcher.opens, islice(after, length))) > 1, watcher.alarmed)
        for watcher, _, after in _at(build, change, trials, seed)
    ]
    return fmean(again for again, _ in ends), fmean(still for _, still in ends)


def _at(
    build: Build, change: Change, trials: int, seed: str
) -> Iterator[tuple[Watcher, Iterator[int], Iterator[int]]]:
    """Detectors at the moment of the change, less any that a false alarm holds open."""
    for trial in range(trials):
        watcher = build()
        before, after = (each(Random(f"{seed} {trial}")) for each in (change.before, change.after))
        # One seed makes them one agent. Skipping ahead keeps their draws apart.
        for _ in islice(after, change.history + PATIENCE):
            pass
        for value in islice(before, change.history):
            watcher.opens(value)
        if not watcher.alarmed:
            yield watcher, before, after


def _until(alarmed: bool, watcher: Watcher, values: Iterator[int]) -> int:
    for wait, value in enumerate(islice(values, PATIENCE), 1):
        if (watcher.opens(value) or watcher.alarmed) == alarmed:
            return wait
    return PATIENCE
