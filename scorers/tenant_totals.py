"""Figures of a whole tenant, summed from its agents' summaries."""

import heapq
from collections.abc import Collection

from fleetpulse.scorers.calibration import FAILING_PAIRS
from fleetpulse.scorers.maths import share
from fleetpulse.scorers.model import Card
from fleetpulse.scorers.summary import Summary

_SCALE = 2**60


class RunningMean:
    """A mean that values can leave. It sums integers, so order and history leave no trace."""

    __slots__ = ("_total", "count")

    def __init__(self) -> None:
        self._total = 0
        self.count = 0

    def add(self, value: float, sign: int) -> None:
        self._total += sign * round(value * _SCALE)
        self.count += sign

    @property
    def value(self) -> float | None:
        return share(self._total, self.count * _SCALE)


class Totals:
    """What is judged every minute, kept up to date so that judging does not visit each agent."""

    __slots__ = ("memory_w", "w")

    def __init__(self) -> None:
        self.w = RunningMean()
        self.memory_w = RunningMean()

    def add(self, summary: Summary, sign: int) -> None:
        """Put a summary in (+1), or take it out again (-1)."""
        if summary.w is not None:
            self.w.add(summary.w, sign)
            if summary.has_memory:
                self.memory_w.add(summary.w, sign)


def dispatches(summaries: Collection[Summary], today: int) -> Card | None:
    dated = [summary.dispatch_days for summary in summaries if summary.dispatch_days]
    if not dated:
        return None
    return {
        "total": sum(summary.dispatches for summary in summaries),
        "last_30d": sum(sum(counts.window(today, 30)) for counts in dated),
        "last_7d": sum(sum(counts.window(today, 7)) for counts in dated),
    }


def failing_pairs(summaries: Collection[Summary]) -> list[Card]:
    pairs = ((-n, each.agent, task) for each in summaries for task, n in each.failing_tasks)
    return [
        {"agent": agent, "task": task, "count": -n}
        for n, agent, task in heapq.nsmallest(FAILING_PAIRS, pairs)
    ]
