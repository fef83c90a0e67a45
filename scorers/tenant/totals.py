"""Figures of a whole tenant, summed from its agents' summaries."""

import heapq
from collections.abc import Collection
from typing import TypedDict

from msgspec import Struct, field

from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.calibration import FAILING_PAIRS
from fleetpulse.scorers.core.maths import share
from fleetpulse.scorers.model import Context, View
from fleetpulse.scorers.swarm.regime import RegimeWatch, SwarmCard, swarm_card
from fleetpulse.scorers.swarm.sums import WIDTH, Days, Sums, window_days
from fleetpulse.scorers.tenant.summary import Summary

_SCALE = 2**60


class DispatchesCard(TypedDict):
    total: int
    last_30d: int
    last_7d: int


class FailingPair(TypedDict):
    agent: str
    task: str
    count: int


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


class DatedSums:
    """SWARM sums by day that agents can leave: integers again, as wide as a payoff needs."""

    __slots__ = ("_days",)

    def __init__(self) -> None:
        self._days: dict[int, list[int]] = {}

    def add(self, days: Days, sign: int) -> None:
        scale = float(sign * _SCALE)
        for day, row in days.items():
            before = self._days.pop(day, None) or [0] * WIDTH
            after = [total + round(value * scale) for total, value in zip(before, row, strict=True)]
            if any(after):
                self._days[day] = after

    def over(self, days: range) -> Sums:
        rows = filter(None, map(self._days.get, days))
        return Sums(*(sum(column) / _SCALE for column in zip(*rows, strict=True)))


class Totals:
    """What is judged every minute, kept up to date so that judging does not visit each agent."""

    __slots__ = ("memory_w", "swarm", "w")

    def __init__(self) -> None:
        self.w = RunningMean()
        self.memory_w = RunningMean()
        self.swarm = DatedSums()

    def add(self, summary: Summary, sign: int) -> None:
        """Put a summary in (+1), or take it out again (-1)."""
        if summary.w is not None:
            self.w.add(summary.w, sign)
            if summary.has_memory:
                self.memory_w.add(summary.w, sign)
        if summary.swarm_days:
            self.swarm.add(summary.swarm_days, sign)


def dispatches(summaries: Collection[Summary], today: int) -> DispatchesCard | None:
    dated = [summary.dispatch_days for summary in summaries if summary.dispatch_days]
    if not dated:
        return None
    return {
        "total": sum(summary.dispatches for summary in summaries),
        "last_30d": sum(sum(counts.window(today, 30)) for counts in dated),
        "last_7d": sum(sum(counts.window(today, 7)) for counts in dated),
    }


def failing_pairs(summaries: Collection[Summary]) -> list[FailingPair]:
    pairs = ((-n, each.agent, task) for each in summaries for task, n in each.failing_tasks)
    return [
        {"agent": agent, "task": task, "count": -n}
        for n, agent, task in heapq.nsmallest(FAILING_PAIRS, pairs)
    ]


class TenantSwarm(Struct):
    watch: RegimeWatch = field(default_factory=RegimeWatch)

    def judge(self, totals: Totals, time: int, ctx: Context) -> None:
        self.watch.check(totals.swarm.over(window_days(time // DAY_MS, ctx.settings)), time, ctx)

    def card(self, totals: Totals, view: View) -> SwarmCard | None:
        return swarm_card(totals.swarm.over(window_days(view.today, view.settings)), view.settings)
