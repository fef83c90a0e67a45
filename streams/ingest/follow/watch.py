"""Lists the followed files. It runs at every poll, so it costs only one `stat` a file."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.ingest.sources import SKIPPED_FOLDERS

_SKIPPED_FOLDERS = frozenset(map(os.fsencode, SKIPPED_FOLDERS))


class FileStat(NamedTuple):
    """While this stays the same, a file is not opened."""

    inode: int
    size: int
    modified_ns: int


class Watch:
    """Files, folders and globs. Paths are bytes, since a file's name need not be text."""

    def __init__(self, arguments: Iterable[str]) -> None:
        self.paths: list[bytes] = []
        self.denied: set[bytes] = set()
        """What the last survey was not allowed to look into."""
        self._globs: set[bytes] = set()
        for argument in arguments:
            literal = os.fsencode(os.path.expanduser(argument))  # noqa: PTH111
            path = os.path.realpath(literal)
            if argument == "-":
                raise UsageFailure("--follow needs files or folders, not standard input.")
            if os.path.lexists(literal):
                if not (os.path.isfile(path) or os.path.isdir(path)):  # noqa: PTH112, PTH113
                    raise UsageFailure(f"--follow needs files or folders; {argument} is neither.")
                path = os.path.abspath(literal)  # noqa: PTH100 (a link may be pointed elsewhere)
            elif glob.escape(literal) != literal:
                self._globs.add(path)
            else:
                raise Failure(f"No file or folder matches {argument or 'an empty name'}.")
            self.paths.append(path)

    def survey(self) -> dict[bytes, FileStat]:
        """Each regular file once, however many names it has."""
        found: dict[tuple[int, int], tuple[bytes, FileStat]] = {}
        self.denied.clear()
        for path, status in self._entries():
            if stat.S_ISREG(status.st_mode):
                stamp = FileStat(status.st_ino, status.st_size, status.st_mtime_ns)
                found.setdefault((status.st_dev, status.st_ino), (path, stamp))
        return dict(found.values())

    def _entries(self) -> Iterator[tuple[bytes, os.stat_result]]:
        for given in self.paths:
            is_glob = given in self._globs
            for path in glob.glob(given, recursive=True) if is_glob else [given]:  # noqa: PTH207
                yield from self._under(path)

    def _under(self, path: bytes) -> Iterator[tuple[bytes, os.stat_result]]:
        try:
            status = os.stat(path)  # noqa: PTH116
            if not stat.S_ISDIR(status.st_mode):
                yield path, status
                return
            with os.scandir(path) as entries:
                for entry in entries:
                    skipped = entry.is_symlink() or entry.name in _SKIPPED_FOLDERS
                    if not (skipped and entry.is_dir()):
                        yield from self._under(entry.path)
        except PermissionError:
            self.denied.add(path)
        except OSError:
            pass  # Anything may vanish at any moment.
