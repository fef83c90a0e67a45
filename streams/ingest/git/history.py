"""The commits and refs of a repository, read with a few git calls whatever their number."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fleetpulse.streams.ingest.git.commits import Commit
from fleetpulse.streams.ingest.git.git import Git

_LOG = ("log", "-z", "--no-show-signature", "--no-notes", "--no-color", "--encoding=UTF-8")
_DIFF = ("diff-tree", "--stdin", "-r", "-z", "--root", "--always", "--no-renames")
_NO_DRIVERS = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_BRANCH = re.compile(r"refs/(?:heads|remotes/[^/]+)/(?!HEAD$)(.+)")


class Change(NamedTuple):
    path: str
    status: str
    before: str
    after: str
    """Blob ids."""


class Ref(NamedTuple):
    name: str
    time: int


class History:
    def __init__(self, git: Git, now_ms: int) -> None:
        self._git = git
        self.commits: list[Commit] = []
        """In the order in which they reached the current branch."""
        self._moves: list[tuple[int, int]] = []  # When the branch moved, and its length then.
        self._order(self._log(now_ms))
        self.branches, self.tags = self._refs()

    @property
    def start(self) -> int:
        return self._moves[0][0]

    def until(self, time: int) -> list[Commit]:
        """What the branch held then, ending in its tip. Work that was merged later is not in it."""
        moves = bisect_right(self._moves, time, key=lambda move: move[0])
        return self.commits[: self._moves[moves - 1][1]] if moves else []

    def load_paths(self, since: int) -> None:
        recent = [commit for commit in self.commits if commit.time >= since and not commit.merge]
        for commit, changes in zip(recent, self.diffs(c.id for c in recent), strict=True):
            moved = {change.before for change in changes if change.status == "D"}
            commit.touched = [change.path for change in changes]
            commit.added = [c.path for c in changes if c.status == "A" and c.after not in moved]

    def diffs(self, requests: Iterable[str]) -> Iterator[list[Change]]:
        """For each `commit`, or `commit base`, what it changed."""
        fields = iter(self._git.run(*_DIFF, *_NO_DRIVERS, lines=requests).split("\0"))
        changes: list[Change] | None = None
        for field in fields:
            if field.startswith(":") and changes is not None:
                *_, before, after, status = field.split()
                changes.append(Change(next(fields), status, before, after))
            else:  # The next commit's id, or the end.
                if changes is not None:
                    yield changes
                changes = []

    def _log(self, now_ms: int) -> dict[str, Commit]:
        layout = "--format=%H%x00%P%x00%at%x00%ct%x00%aN%x00%aE%x00%s"
        fields = iter(self._git.run(*_LOG, layout, self._git.head, "--").split("\0"))
        commits = {}
        for id, parents, *stamps, name, email, subject in zip(*[fields] * 7, strict=False):
            # A rebase moves the committer's date, and a wrong clock may move either.
            time = min([now_ms, *(int(s) * 1000 for s in stamps if s.isdecimal() and int(s))])
            commits[id] = Commit(id, parents.split(), time, name, email.casefold(), subject)
        return commits

    def _order(self, waiting: dict[str, Commit]) -> None:
        line = [waiting[self._git.head]]
        while line[-1].parents:
            line.append(waiting[line[-1].parents[0]])
        time = 0
        for tip in reversed(line):
            brought, stack = [], [tip.id]
            while stack:
                if commit := waiting.pop(stack.pop(), None):
                    brought.append(commit)
                    stack += commit.parents
            self.commits += reversed(brought)
            time = max(time, tip.time)
            self._moves.append((time, len(self.commits)))

    def _refs(self) -> tuple[list[Ref], list[Ref]]:
        branches, tags = [], []
        listed = self._git.run("for-each-ref", "--format=%(refname) %(creatordate:unix)")
        for name, _, stamp in (row.partition(" ") for row in listed.split("\n")):
            if stamp.isdecimal() and name.startswith("refs/tags/"):
                tags.append(Ref(name.removeprefix("refs/tags/"), int(stamp) * 1000))
            elif stamp.isdecimal() and (branch := _BRANCH.fullmatch(name)):
                branches.append(Ref(branch[1], int(stamp) * 1000))
        return branches, tags
