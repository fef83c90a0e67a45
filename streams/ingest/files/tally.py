"""Counts and problems from reading files."""

from collections import Counter
from dataclasses import dataclass, field

from fleetpulse.streams.ingest.files.unread import Unread

MAX_LISTED = 1000
"""How many problems are kept in full. The rest are only counted, which bounds memory."""


@dataclass(frozen=True)
class Problem:
    """Something wrong with a line, or with a whole file when `line` is None."""

    file: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.reason}"


@dataclass
class Tally:
    """Counts of records: the lines of a log, the elements of an array."""

    files: Counter[str] = field(default_factory=Counter)
    """By the format's name."""
    topic: str | None = None
    """That was read in place of files."""
    read: int = 0
    mapped: int = 0
    pending: int = 0
    cancelled: int = 0
    turns: Counter[str] = field(default_factory=Counter)
    """A coding agent's turns that gave no dispatch, by why."""
    ignored: Counter[str] = field(default_factory=Counter)
    """By reason."""
    refused: Counter[str] = field(default_factory=Counter)
    """By the refusal's code."""
    refusals: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    unreadable: list[Problem] = field(default_factory=list)
    """Files that should have been read, and were not, or not to their end."""
    skipped: list[str] = field(default_factory=list)
    """Files in a folder that are in no known format."""
    unread: dict[Unread, list[str]] = field(default_factory=dict)
    """Files in a folder, by their format, which is known but not read."""
    without_actions: dict[str, list[str]] = field(default_factory=dict)
    """Files that were recognised and gave no action, by the format's name."""

    def refuse(self, code: str, problem: Problem) -> None:
        self.refused[code] += 1
        if len(self.refusals) < MAX_LISTED:
            self.refusals.append(problem)

    def warn(self, problem: Problem) -> None:
        if len(self.warnings) < MAX_LISTED:
            self.warnings.append(problem)
