"""Tables that stay short and hold no empty column."""

from collections.abc import Iterator

from fleetpulse.scorers.core.words import UNKNOWN, counted
from fleetpulse.streams.reports.document import Block, Cell, Line, Table

_MAX_ROWS = 10


def short_table(headings: list[str], rows: list[list[Cell | str]], noun: str) -> list[Block]:
    """Give the rows worst first: those past the first few are only counted."""
    if not rows:
        return []
    return [known_columns(headings, rows[:_MAX_ROWS]), *left_out(len(rows) - _MAX_ROWS, noun)]


def known_columns(headings: list[str], rows: list[list[Cell | str]]) -> Table:
    table = Table.of(headings, rows)
    kept = [
        0,
        *(n for n in range(1, len(headings)) if any(r[n].text != UNKNOWN for r in table.rows)),
    ]
    return Table([table.headings[n] for n in kept], [[row[n] for n in kept] for row in table.rows])


def left_out(count: int, noun: str) -> Iterator[Line]:
    if count > 0:
        yield Line(f"And {counted(count, f'more {noun}')}; the worst are above.", "quiet")
