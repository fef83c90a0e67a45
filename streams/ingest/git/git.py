"""Running git on a repository whose configuration is not trusted."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from fleetpulse.streams.errors import Failure

MAX_FILE_BYTES = 4 * 1024 * 1024

# A repository's config can name programs: a pager, a file monitor, hooks, and the transport by
# which a partial clone fetches. Signature checkers and diff drivers are turned off where used.
_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "LC_ALL": "C"}
# Inside a hook, these would point git at another repository.
_REDIRECTS = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"}
)


class Git:
    """A repository with its whole history and at least one commit. Anything else is a Failure."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_dir():
            raise Failure(f"{path} is not a folder: scan takes a git repository on this machine.")
        answer = self.run(
            "rev-parse", "--is-shallow-repository", "--is-inside-work-tree", "--show-cdup"
        )
        shallow, has_files, up, *_ = answer.split("\n")
        if shallow == "true":
            raise Failure(
                f"{path} is a shallow clone, whose history is cut short: "
                "run `git fetch --unshallow` there first."
            )
        self.work_tree = path / up if has_files == "true" else None
        self.head = self.run("rev-list", "-1", "--ignore-missing", "HEAD", "--").strip()
        if not self.head:
            raise Failure(f"{path} has no commits on its current branch, so no history to scan.")

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        return self._run(arguments, lines).decode(errors="replace")

    def texts(self, blobs: Iterable[str]) -> dict[str, str]:
        """The files' contents by blob id, but for those too large to be prose or settings."""
        listed = map(str.split, self.run("cat-file", "--batch-check", lines=blobs).splitlines())
        sizes = {row[0]: int(row[2]) for row in listed if row[1] == "blob"}
        sizes = {blob: size for blob, size in sizes.items() if size <= MAX_FILE_BYTES}
        data, texts, end = self._run(("cat-file", "--batch"), sizes), {}, -1
        for blob, size in sizes.items():
            start = data.index(b"\n", end + 1) + 1
            end = start + size
            texts[blob] = data[start:end].decode("utf-8-sig", errors="replace")
        return texts

    def _run(self, arguments: tuple[str, ...], lines: Iterable[str]) -> bytes:
        inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTS}
        try:
            done = subprocess.run(
                ["git", "-C", self.path, *_OPTIONS, *arguments],
                input="".join(f"{line}\n" for line in lines).encode(),
                capture_output=True,
                env=inherited | _ENVIRONMENT,
            )
        except FileNotFoundError:
            raise Failure("scan needs git, which is not installed or not on the PATH.") from None
        if done.returncode:
            raise self._failure(done.stderr.decode(errors="replace"))
        return done.stdout

    def _failure(self, stderr: str) -> Failure:
        if "not a git repository" in stderr:
            return Failure(f"{self.path} is not a git repository, nor inside one.")
        if "promisor" in stderr or "lazy fetching" in stderr:
            return Failure(
                f"{self.path} is a partial clone that lacks files which scan needs: "
                "clone it again without --filter."
            )
        reason = stderr.strip().partition("\n")[0].removeprefix("fatal: ").rstrip(".")
        return Failure(f"git cannot read {self.path}: {reason or 'it gave no reason'}.")
