"""A table whose first column, of names, gives way when the terminal is narrow."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

_GAP = "  "
_MIN_NAME_WIDTH = 12
_ELLIPSIS = "..."


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[Text]
    brief_heading: str = ""
    """Used when the full headings would crowd the names."""
    left: bool = False
    """Words go to the left; figures to the right."""


def table(
    title: str, names: Sequence[str], columns: Sequence[Column], width: int
) -> Iterator[Text]:
    """The lines of the table. No figure is ever cut, and no two names come to look alike."""
    longest = max(map(cell_len, [title, *names]))
    headings = [column.heading for column in columns]
    if longest > _room(headings, columns, width):
        headings = [column.brief_heading or column.heading for column in columns]
    name_width = min(longest, max(_room(headings, columns, width), _MIN_NAME_WIDTH))
    widths = _widths(headings, columns)

    def row(name: str, cells: Sequence[Text], style: str = "") -> Text:
        line = Text(name + " " * (name_width - cell_len(name)), style)
        for cell, column, cell_width in zip(cells, columns, widths, strict=True):
            padding = " " * (cell_width - cell.cell_len)
            before, after = ("", padding) if column.left else (padding, "")
            line.append(_GAP + before).append(cell).append(after)
        line.rstrip()
        return line

    yield row(title, [Text(heading) for heading in headings], "bold")
    shortened = [_shorten(name, name_width) for name in names]
    uses = Counter(shortened)
    for index, (name, short) in enumerate(zip(names, shortened, strict=True)):
        if short != name and uses[short] > 1:
            yield Text(name)
            short = ""
        yield row(short, [column.cells[index] for column in columns])


def _widths(headings: Sequence[str], columns: Sequence[Column]) -> list[int]:
    return [
        max([len(heading), *(cell.cell_len for cell in column.cells)])
        for heading, column in zip(headings, columns, strict=True)
    ]


def _room(headings: Sequence[str], columns: Sequence[Column], width: int) -> int:
    return width - sum(_widths(headings, columns)) - len(_GAP) * len(columns)


def _shorten(name: str, width: int) -> str:
    """Keep the end: in `plugin:group:agent`, that is what tells names apart."""
    if cell_len(name) <= width:
        return name
    while cell_len(name) > width - len(_ELLIPSIS):
        name = name[1:]
    last_part = re.search(r"[:/].{8,}", name)
    return _ELLIPSIS + (last_part[0] if last_part else name)
