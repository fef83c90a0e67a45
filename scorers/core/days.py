"""Counts by UTC day, from which every window is read."""

from typing import ClassVar

from msgspec import Struct, field

MAX_WINDOW_DAYS, MONTH_DAYS = 90, 30


class DayCounts(Struct, array_like=True, gc=False):
    """A table of `width` counters a day, newest day first, in one flat row.

    Days are numbered from the epoch: `time // DAY_MS`.

    >>> counts = DayCounts(width=1)
    >>> counts.add(100), counts.add(94), counts.add(93)
    (None, None, None)
    >>> counts.total(today=100, days=7)
    2
    """

    # A little more than the longest window, since a day's end is judged after the next day began.
    kept_days: ClassVar[int] = MAX_WINDOW_DAYS + 2

    width: int
    newest: int = 0
    cells: bytearray | list[int] = field(default_factory=bytearray)
    """A byte each, which is an eighth of the memory, until a count outgrows that."""

    def add(self, day: int, column: int = 0, amount: int = 1) -> None:
        """Count on `day`, which may be in the past. A day too old for any window is let go."""
        cells = self.cells
        if day != self.newest or not cells:
            if (row := self._row(day)) is None:
                return
            column += row
        try:
            cells[column] += amount
        except ValueError:  # It has outgrown a byte.
            self.cells = list(cells)
            self.cells[column] += amount

    def _row(self, day: int) -> int | None:
        """Make room for a day, and return where it starts."""
        cells, width = self.cells, self.width
        if day > self.newest or not cells:
            cells[:0] = [0] * (width * min(day - self.newest, self.kept_days) if cells else width)
            del cells[width * self.kept_days :]
            self.newest = day
        if (age := self.newest - day) >= self.kept_days:
            return None
        cells.extend([0] * ((age + 1) * width - len(cells)))
        return age * width

    def total(self, today: int, days: int, column: int = 0) -> int:
        """The sum of one counter over the `days` days that end with `today`."""
        start = self.newest - today
        end, width = start + days, self.width
        first = start * width if start > 0 else 0  # `max` would take as long as the sum
        return sum(self.cells[first + column : end * width : width]) if end > 0 else 0

    def totals(self, today: int, days: int) -> list[int]:
        return [self.total(today, days, column) for column in range(self.width)]

    def window(self, today: int, days: int) -> list[int]:
        """Like `totals`, but with what a sender's fast clock has already dated tomorrow."""
        width = self.width
        cells = self.cells[: max(0, self.newest - today + days) * width]
        return [sum(cells[column::width]) for column in range(width)]

    def series(self, today: int, days: int, column: int) -> list[int]:
        """One counter by day, oldest first, from its first day in the window until `today`.

        What a fast clock has dated tomorrow counts today.
        """
        ahead = self.newest - today
        counts = [*[0] * min(-ahead, days), *self.cells[column :: self.width]]
        if ahead > 0:
            counts[: ahead + 1] = [sum(counts[: ahead + 1])]
        return counts[:days][::-1]

    def first_from(self, day: int) -> int | None:
        """The earliest day, from `day` on, on which the first counter is not zero."""
        counts = self.cells[: max(0, self.newest - day + 1) * self.width : self.width]
        return min((self.newest - age for age, n in enumerate(counts) if n), default=None)

    def copy(self) -> "DayCounts":
        return DayCounts(self.width, self.newest, self.cells.copy())


class MonthCounts(DayCounts, array_like=True, gc=False):
    """For counts that are only charted, and often outgrow a byte."""

    kept_days: ClassVar[int] = MONTH_DAYS + 1
