"""A convention that holds for a whole file, such as whether the day or the month comes first."""

from collections.abc import Mapping
from typing import TypeVar

_T = TypeVar("_T")


class Ambiguous(Exception):
    """A value has two readings, and the file has not shown which. The message says what to do."""


class Convention:
    """Learns from the values that have one reading, and then settles those that have two."""

    def __init__(self, given: str | None, flag: str) -> None:
        self._given = given
        self._flag = flag
        self._seen: set[str] = set()
        self._complete = False

    def observe(self, choice: str) -> None:
        self._seen.add(choice)

    def close(self) -> None:
        """The whole file has been seen. Until then, a later line may contradict the earlier."""
        self._complete = True

    def choose(self, subject: str, readings: Mapping[str, _T], usual: str | None = None) -> _T:
        """The reading given by the flag, or else by the file's other values, or else by `usual`."""
        if self._given:
            return readings[self._given]
        choices = self._seen or ({usual} if usual else set())
        if self._complete and len(choices) == 1:
            return readings[next(iter(choices))]
        why = "the file is written both ways" if choices else "nothing in the file shows which"
        meanings = " or ".join(map(str, readings.values()))
        flags = " or ".join(f"{self._flag} {choice}" for choice in readings)
        raise Ambiguous(f"{subject} could be {meanings}, and {why}; give {flags}")
