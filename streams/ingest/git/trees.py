"""The files of a repository at several commits."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from fleetpulse.streams.ingest.git.git import Git
from fleetpulse.streams.ingest.git.history import History
from fleetpulse.streams.ingest.git.roles import roles_of

_OPENED_ROLES = ("ci", "script", "readme")


@dataclass(frozen=True)
class Tree:
    size: int
    paths: dict[str, list[str]]
    """By role."""
    blobs: dict[str, str]
    """By path, of the files whose text is read."""
    texts: dict[str, str]
    """By blob id; shared between trees."""

    def having(self, role: str) -> list[str]:
        return self.paths.get(role, [])

    def text(self, path: str) -> str:
        return self.texts.get(self.blobs[path], "")


def list_files(git: Git, commit: str) -> dict[str, str]:
    """Blob ids by path."""
    rows = git.run("ls-tree", "-r", "-z", "--full-tree", commit).split("\0")[:-1]
    return {path: about.split()[2] for about, _, path in (row.partition("\t") for row in rows)}


def read_trees(git: Git, history: History, commits: list[str]) -> dict[str, Tree]:
    """The first is listed, and each of the others is found from the one before."""
    commits = list(dict.fromkeys(commits))
    texts: dict[str, str] = {}
    files = list_files(git, commits[0])
    trees = {commits[0]: _tree(files, texts)}
    steps = history.diffs(f"{later} {earlier}" for earlier, later in pairwise(commits))
    for commit, changes in zip(commits[1:], steps, strict=True):
        for change in changes:
            if change.status == "D":
                del files[change.path]
            else:
                files[change.path] = change.after
        trees[commit] = _tree(files, texts)
    texts |= git.texts({blob for tree in trees.values() for blob in tree.blobs.values()})
    return trees


def _tree(files: dict[str, str], texts: dict[str, str]) -> Tree:
    paths = defaultdict(list)
    for path in sorted(files):
        for role in roles_of(path):
            paths[role].append(path)
    blobs = {path: files[path] for role in _OPENED_ROLES for path in paths[role]}
    return Tree(len(files) - len(paths["foreign"]), dict(paths), blobs, texts)
