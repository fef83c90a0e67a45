"""Expands the arguments (files, folders, globs, `-`) into the files to read."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.files.tally import Problem, Tally

# Hidden folders are searched, since transcripts live in `.claude`. These never hold logs.
SKIPPED_FOLDERS = frozenset({".git", ".venv", "node_modules", "__pycache__"})


@dataclass(frozen=True)
class Source:
    path: Path | None
    """None for standard input."""
    named: bool
    """Whether the user named this very file, and so expects it to be read."""

    @property
    def name(self) -> str:
        return "<stdin>" if self.path is None else str(self.path)

    @property
    def size(self) -> int | None:
        """Bytes on disk; unknown for a pipe."""
        return self.path.stat().st_size if self.path and self.path.is_file() else None

    def open(self) -> AbstractContextManager[BinaryIO]:
        return nullcontext(sys.stdin.buffer) if self.path is None else self.path.open("rb")


def find_sources(arguments: Iterable[str], tally: Tally) -> list[Source]:
    """Each file once, however often it is reached, in an order that is the same everywhere."""
    found: dict[str | None, Source] = {}
    for argument in arguments:
        for source in _expand(argument, tally):
            key = os.path.realpath(source.path) if source.path else None
            if source.named or key not in found:
                found[key] = source
    return list(found.values())


def _expand(argument: str, tally: Tally) -> Iterator[Source]:
    if argument == "-":
        yield Source(None, named=True)
        return
    literal = os.path.expanduser(argument)  # noqa: PTH111 (Path's raises for an unknown user)
    named = os.path.lexists(literal)
    matches = [literal] if named else sorted(glob.glob(literal, recursive=True))  # noqa: PTH207
    if not matches:
        raise Failure(f"No file or folder matches {argument or 'an empty name'}.")
    for path in map(Path, matches):
        if path.is_dir():
            yield from _walk(path, tally)
        elif named or path.is_file():
            yield Source(path, named)


def _walk(folder: Path, tally: Tally) -> Iterator[Source]:
    def report(error: OSError) -> None:
        tally.unreadable.append(Problem(error.filename, None, error.strerror or str(error)))

    for parent, folders, names in os.walk(folder, onerror=report):
        folders[:] = sorted(set(folders) - SKIPPED_FOLDERS)
        paths = (Path(parent, name) for name in sorted(names))
        # Only regular files: opening a named pipe would wait for ever.
        yield from (Source(path, named=False) for path in paths if path.is_file())
