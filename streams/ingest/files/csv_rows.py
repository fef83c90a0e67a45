"""Cutting CSV into rows, so that a stray quote costs only its own line."""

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
    quote: str

    def row(self, lines: Iterable[str], *, strict: bool, escape: str | None = None) -> list[str]:
        """The first row's cells, trimmed. Raises csv.Error."""
        rows = csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=escape,
            skipinitialspace=True,
            strict=strict,
        )
        return [visible(cell) for cell in next(rows, [])]


def csv_rows(content: Content, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, by its first line."""
    lines = _Lines(content)
    while first := lines.start():
        number, text = first
        try:
            if len(text) > MAX_ACTION_BYTES:
                raise too_large(len(text))
            try:
                cells = dialect.row(lines.continuing(text), strict=True)
            except csv.Error:
                lines.rewind()
                cells = _loosely_quoted(text, dialect)
        except Refused as refusal:
            content.tally.read += 1
            content.refuse(number, refusal)
        else:
            if any(cells):
                yield number, cells


def _loosely_quoted(line: str, dialect: Dialect) -> list[str]:
    """A line with backslashes before its inner quotes, or with text after a closing quote."""
    with suppress(csv.Error):
        return dialect.row([line], strict=True, escape="\\")
    if line.count(dialect.quote) % 2:
        raise Refused("undecodable", "a quote is not closed within 64 KiB")
    return dialect.row([line], strict=False)


class _Lines:
    """Lines of text that can be read again, back to the start of the row."""

    def __init__(self, content: Content) -> None:
        self._fresh = ((n, line.decode()) for n, line in content.exact_lines())
        self._again: deque[tuple[int, str]] = deque()
        self._taken: list[tuple[int, str]] = []

    def start(self) -> tuple[int, str] | None:
        self._taken.clear()
        while (line := self._next()) and not line[1]:
            pass
        return line

    def continuing(self, first: str) -> Iterator[str]:
        yield first + "\n"
        size = len(first)
        while size <= MAX_ACTION_BYTES and (line := self._next()):
            self._taken.append(line)
            size += len(line[1]) + 1
            yield line[1] + "\n"

    def rewind(self) -> None:
        self._again.extendleft(reversed(self._taken))

    def _next(self) -> tuple[int, str] | None:
        return self._again.popleft() if self._again else next(self._fresh, None)
