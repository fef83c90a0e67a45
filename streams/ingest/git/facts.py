"""The facts about a repository at one moment, from which signals are computed."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.ingest.git.commits import Commit, Kind
from fleetpulse.streams.ingest.git.history import History
from fleetpulse.streams.ingest.git.trees import Tree

MONTH, QUARTER, HALF_YEAR, YEAR = 30, 90, 180, 365
"""In days. No signal looks at the paths of a commit more than a year old."""

_MERGED_BRANCH = re.compile(
    r"Merge (?:branch '|remote-tracking branch '[^/]+/|pull request #\d+ from [^/]+/)([^' ]+)"
)
_PULL_REQUEST = re.compile(r"\(#\d+\)$|^Merge pull request|^Merged PR|^Merged in ")
_TRUNK = re.compile(r"main|master|trunk|develop|dev|gh-pages|(dependabot|renovate)/.*")
_COMMENT = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)
_NOTICE_CHARS = 1000
_time = attrgetter("time")


class Signal(NamedTuple):
    holds: bool
    evidence: str

    def __bool__(self) -> bool:
        return self.holds


class Facts:
    def __init__(self, history: History, tree: Tree, time: int) -> None:
        self.time, self.tree = time, tree
        self.commits = history.until(time)
        self.tags = [tag for tag in history.tags if tag.time <= time]
        self._branches = [branch for branch in history.branches if branch.time <= time]
        work = [commit for commit in self.commits if not commit.routine] or self.commits
        self.age = self.days_since(min(commit.time for commit in self.commits))
        self.silence = self.days_since(max(commit.time for commit in work))
        """Days since the last commit that was not a bot's chore."""
        self.work = [commit for commit in work if not commit.merge]
        self._by_time = sorted(self.commits, key=_time)

    def days_since(self, time: int) -> float:
        return max(0, self.time - time) / DAY_MS

    def recent(self, days: int, before: int = 0) -> list[Commit]:
        """The commits of so many days, bots' too, ending `before` days ago."""
        edges = (self.time - ago * DAY_MS for ago in (before + days, before))
        start, end = (bisect_right(self._by_time, edge, key=_time) for edge in edges)
        return self._by_time[start:end]

    def recent_work(self, days: int, before: int = 0) -> list[Commit]:
        return [c for c in self.recent(days, before) if not (c.merge or c.routine)]

    def count(self, kind: Kind, days: int = QUARTER, before: int = 0) -> int:
        return sum(c.kind == kind for c in self.recent(days, before) if not c.merge)

    def touching(self, role: str, days: int = QUARTER) -> int:
        return sum(role in commit.roles for commit in self.recent_work(days))

    def added(self, role: str, days: int = QUARTER) -> list[str]:
        new = {path for commit in self.recent(days) for path in commit.added}
        return [path for path in self.tree.having(role) if path in new]

    def daily(self, count: int, days: int) -> float:
        """A rate over the window, or over the project's life if that is shorter."""
        return count / max(1, min(days, self.age))

    def weekly_commits(self, days: int) -> float:
        return 7 * self.daily(len(self.recent_work(days)), days)

    def merges(self, days: int, before: int = 0) -> int:
        """Squashed pull requests too."""
        commits = self.recent(days, before)
        return sum(
            c.merge or bool(_PULL_REQUEST.search(c.subject)) for c in commits if not c.routine
        )

    @cached_property
    def first_commits(self) -> list[int]:
        """Each contributor's first time. After the mailmap, one name or address is one person."""
        seen: set[str] = set()
        firsts = []
        for commit in sorted(self.work, key=_time):
            aliases = {commit.name.casefold(), commit.email} - {""}
            if seen.isdisjoint(aliases):
                firsts.append(commit.time)
            seen |= aliases
        return firsts

    def newcomers(self, days: int) -> int:
        return sum(self.days_since(time) < days for time in self.first_commits)

    def side_branches(self, days: int) -> list[str]:
        """Those that moved or were merged lately. Git keeps no other trace of a deleted one."""
        names = {b.name for b in self._branches if self.days_since(b.time) < days}
        names |= {m[1] for c in self.recent(days) if (m := _MERGED_BRANCH.match(c.subject))}
        return sorted(name for name in names if not _TRUNK.fullmatch(name))

    def files(self, role: str) -> Signal:
        paths = self.tree.having(role)
        return Signal(bool(paths), some(paths) or "no such file")

    @cached_property
    def _ci_scripts(self) -> dict[str, str]:
        """The CI files and the scripts that they name, without comments."""
        paths = self.tree.having("ci")
        steps = _COMMENT.sub("", "\n".join(map(self.tree.text, paths)))
        called = [path for path in self.tree.having("script") if path in steps]
        return {path: _COMMENT.sub("", self.tree.text(path)) for path in paths + called}

    def ci_runs(self, pattern: str) -> Signal:
        for path, script in self._ci_scripts.items():
            if found := re.search(rf"\b(?:{pattern})\b", script, re.IGNORECASE):
                return Signal(True, f"{path} has “{found[0]}”")
        return Signal(False, "not in CI" if self.tree.having("ci") else "no CI")

    def readme_says(self, pattern: str) -> Signal:
        """Only the top is searched, where a project's status is announced."""
        for path in self.tree.having("readme"):
            top = re.sub(r"[*_`]", "", self.tree.text(path)[:_NOTICE_CHARS])
            if found := re.search(pattern, top, re.IGNORECASE | re.MULTILINE):
                return Signal(True, f"{path} says “{' '.join(found[0].split())}”")
        return Signal(False, "no such notice in the README")

    def subjects(self, pattern: str, least: int) -> Signal:
        words = re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)
        count = sum(bool(words.search(commit.subject)) for commit in self.recent_work(QUARTER))
        return Signal(count >= least, f"{counted(count, 'commit')} about it in 90 days")

    def share(self, kinds: Iterable[Kind], over: float, *, bots: bool = False) -> Signal:
        commits = self.recent(QUARTER) if bots else self.recent_work(QUARTER)
        found = [commit.kind in kinds for commit in commits if not commit.merge]
        evidence = f"{sum(found):,} of {counted(len(found), 'commit')} in 90 days"
        return Signal(sum(found) > over * len(found), evidence)


def some(names: list[str]) -> str:
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else "".join(names)


def in_days(days: float) -> str:
    return counted(int(days), "day") if days >= 1 else "less than a day"
