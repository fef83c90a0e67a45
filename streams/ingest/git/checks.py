"""Lifecycle checks of a repository: one, or one for each month."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fleetpulse.schemas.actions import Signals
from fleetpulse.schemas.times import DAY_MS, format_time
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.git.exclusions import ruled_out
from fleetpulse.streams.ingest.git.facts import YEAR, Facts, Signal
from fleetpulse.streams.ingest.git.git import Git
from fleetpulse.streams.ingest.git.history import History
from fleetpulse.streams.ingest.git.signals import PHASES
from fleetpulse.streams.ingest.git.trees import read_trees


@dataclass(frozen=True)
class Check:
    time: int
    tip: str
    signals: dict[str, dict[str, Signal]]
    """By phase and name."""
    ruled_out: dict[str, str]

    @property
    def date(self) -> str:
        return format_time(self.time)[:10]

    def action(self, tenant: str) -> Signals:
        """The id is the date and commit, so that a repeated scan does not confirm a phase."""
        values = {
            name: float(signal.holds and phase not in self.ruled_out)
            for phase, signals in self.signals.items()
            for name, signal in signals.items()
        }
        id = f"scan:{self.date}:{self.tip[:12]}"
        return Signals(id=id, time=self.time, tenant=tenant, signals=values)


def run_checks(git: Git, at: int, now_ms: int, *, monthly: bool) -> list[Check]:
    """Oldest first, and the last is as of `at`."""
    history = History(git, now_ms)
    if at < history.start:
        raise Failure(f"{git.path} had no commits yet at {format_time(at)}.")
    times = [*_month_ends(history.start, at), at] if monthly else [at]
    tips = [history.until(time)[-1].id for time in times]
    history.load_paths(since=times[0] - YEAR * DAY_MS)
    trees = read_trees(git, history, tips)
    checks = []
    for time, tip in zip(times, tips, strict=True):
        facts = Facts(history, trees[tip], time)
        signals = {phase: judge(facts) for phase, judge in PHASES.items()}
        checks.append(Check(time, tip, signals, ruled_out(facts)))
    return checks


def _month_ends(start: int, end: int) -> Iterator[int]:
    """The last millisecond of each month, in UTC."""
    month = datetime.fromtimestamp(start // 1000, UTC).replace(day=1, hour=0, minute=0, second=0)
    while month.timestamp() * 1000 + 28 * DAY_MS <= end:
        month = (month + timedelta(days=31)).replace(day=1)
        if (time := int(month.timestamp()) * 1000 - 1) < end:
            yield time
