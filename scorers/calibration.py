"""Calibration: how often an agent that is sent to do something comes back having done it.

The ratio is clean / (total − errored). A crash leaves the denominator, so the error ratio
always stands beside it. From the agent-fitness skill of wrg32786/aigent-os.
"""

from collections import Counter
from typing import ClassVar

from msgspec import field

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.schemas.vocabulary import OUTCOMES
from fleetpulse.scorers.core.days import DayCounts
from fleetpulse.scorers.core.maths import share, wilson
from fleetpulse.scorers.model import AgentModel, Card, Context, View

FAILING_PAIRS = 3
_RECENT = 10
_FAILURES = 100
_TASK_CHARS = 40
_COLUMN = {outcome: column for column, outcome in enumerate(OUTCOMES)}


class Calibration(AgentModel):
    kinds: ClassVar = (Dispatch,)

    all_time: list[int] = field(default_factory=lambda: [0] * len(OUTCOMES))
    by_day: DayCounts = field(default_factory=lambda: DayCounts(len(OUTCOMES)))
    recent: list[int] = field(default_factory=list)
    """The last dispatches, each as its day times the number of columns, plus its column."""
    failures: list[tuple[int, str]] = field(default_factory=list)
    """The day and task of the last dispatches that were not clean."""

    def apply(self, action: Dispatch, ctx: Context) -> None:
        day, column = action.time // DAY_MS, _COLUMN[action.outcome]
        self.all_time[column] += 1
        self.by_day.add(day, column)
        self.recent.append(day * len(OUTCOMES) + column)
        del self.recent[:-_RECENT]
        if action.outcome == "clean":
            return
        task = (action.task or "")[:_TASK_CHARS]
        self.failures.append((day, task))
        del self.failures[:-_FAILURES]
        if action.outcome != "blocked":
            return
        days = ctx.settings.repeat_blocker_days
        blocks = self.by_day.total(day, days, column)
        if blocks == ctx.settings.repeat_blocker_blocks:
            ctx.emit(
                "calibration.repeat_blocker",
                action.time,
                f"{ctx.name} was blocked {blocks} times in {days} days; "
                "check its permissions and tools",
                value=float(blocks),
                details={"task": task, "reason": (action.reason or "")[:200] or None},
            )

    def window(self, view: View, days: int | None) -> Card:
        """The counts and ratios over the last `days` days, or over all time."""
        counts = self.all_time if days is None else self.by_day.window(view.today, days)
        clean, blocked, errored, partial = counts
        total = sum(counts)
        return {
            "total": total,
            "clean": clean,
            "blocked": blocked,
            "errored": errored,
            "partial": partial,
            "ratio": share(clean, total - errored),
            "interval": wilson(clean, total - errored),
            "error_ratio": share(errored, total),
            "repeat_blocker": blocked >= view.settings.repeat_blocker_blocks,
        }

    def failing_tasks(self, view: View) -> list[tuple[str, int]]:
        """The tasks that failed most, with their counts."""
        first_day = _first_day(view)
        counts = Counter([task for day, task in self.failures if day >= first_day])
        return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:FAILING_PAIRS]

    def card(self, view: View) -> Card:
        dated = (divmod(each, len(OUTCOMES)) for each in self.recent)
        recent = Counter(column for day, column in dated if day >= _first_day(view))
        lately = self.by_day.window(view.today, view.settings.repeat_blocker_days)
        return {
            **self.window(view, view.days),
            "recent": " ".join(f"{name[0]}{recent[column]}" for name, column in _COLUMN.items()),
            "last_30d": sum(self.by_day.window(view.today, 30)),
            "last_7d": sum(self.by_day.window(view.today, 7)),
            "recent_blocks": lately[_COLUMN["blocked"]],
            "windows": {f"{days}d": self.window(view, days) for days in (7, 30)},
        }


def _first_day(view: View) -> int:
    return 0 if view.days is None else view.today - view.days + 1
