"""Splitting CSV into rows. A quote that is never closed loses its own line, and no other."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.rules import MAX_ACTION_BYTES, too_large
from fleetpulse.streams.ingest.files.cells import visible
from fleetpulse.streams.ingest.files.content import Content


class Dialect(NamedTuple):
    delimiter: str
    quotechar: str

    def row(self, lines: Iterable[str], *, strict: bool, escape: str | None = None) -> list[str]:
        """The first row's cells, trimmed. Raises csv.Error."""
        rows = csv.reader(
            lines, **self._asdict(), escapechar=escape, skipinitialspace=True, strict=strict
        )
        return [visible(cell) for cell in next(rows, [])]


def csv_rows(content: Content, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, by its first line."""
    unread = ((number, line.decode()) for number, line in content.lines(trim=b"\0\x1a"))
    ahead: deque[tuple[int, str]] = deque()

    def next_line() -> tuple[int, str] | None:
        return ahead.popleft() if ahead else next(unread, None)

    def row_text(row: list[tuple[int, str]]) -> Iterator[str]:
        """Adds lines to `row` for as long as the parser asks for more."""
        size = len(row[0][1])
        yield row[0][1]
        while size <= MAX_ACTION_BYTES and (line := next_line()):
            row.append(line)
            size += len(line[1])
            yield line[1]

    for number, text in iter(next_line, None):
        row = [(number, text)]
        try:
            if (size := len(text.removesuffix("\n"))) > MAX_ACTION_BYTES:
                raise too_large(size)
            try:
                cells = dialect.row(row_text(row), strict=True)
            except csv.Error:
                ahead.extendleft(reversed(row[1:]))
                cells = _loosely_quoted(text.removesuffix("\n"), dialect)
        except Refused as refusal:
            content.refuse_unread(number, refusal)
        else:
            if any(cells):
                yield number, cells


def _loosely_quoted(line: str, dialect: Dialect) -> list[str]:
    """A line with backslashes before its inner quotes, or with text after a closing quote."""
    with suppress(csv.Error):
        return dialect.row([line], strict=True, escape="\\")
    if line.count(dialect.quotechar) % 2:
        raise Refused("undecodable", "a quote is not closed within 64 KiB")
    return dialect.row([line], strict=False)
