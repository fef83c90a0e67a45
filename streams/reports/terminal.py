"""Documents and tables on a terminal, or in a pipe."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from fleetpulse.streams.reports.document import Block, Finding, Formula, Line, Section, Table, Tone
from fleetpulse.streams.reports.text import plain

_GAP = "  "
_MIN_NAME_WIDTH = 12
_ELLIPSIS = "..."
_PROSE_WIDTH = 100
_STYLES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "good": "green",
    "warn": "yellow",
    "bad": "bold red",
}
_RULES = "=-·"  # Under the titles of the top levels, which must show without colour too.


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


def print_document(console: Console, document: Section) -> None:
    console.print(Text("\n").join(_section(document, 0, console.width)), soft_wrap=True)


def _section(section: Section, depth: int, width: int) -> Iterator[Text]:
    title = Text(plain(section.title), "bold")
    yield title
    if depth < len(_RULES):
        yield Text(_RULES[depth] * min(title.cell_len, width), "dim")
    previous: Block | None = None
    for block in section.blocks:
        if _stands_apart(previous, block):
            yield Text()
        yield from _block(block, depth, width)
        previous = block


def _stands_apart(previous: Block | None, block: Block) -> bool:
    if previous is None:
        return isinstance(block, Section)
    return not (isinstance(previous, Line | Formula) and isinstance(block, Line | Formula))


def _block(block: Block, depth: int, width: int) -> Iterator[Text]:
    match block:
        case Section():
            yield from _section(block, depth + 1, width)
        case Line():
            yield from _wrapped(block.text, width, style=_STYLES[block.tone])
        case Formula():
            yield from _wrapped(block.text, width, "  ", "      ", "cyan")
        case Finding():
            yield Text(f"{block.rank:>2}. {plain(block.title)}", _STYLES[block.tone] or "bold")
            for reason in block.reasons:
                yield from _wrapped(reason, width, "    - ", "      ")
            for link in block.evidence:
                yield from _wrapped(f"{link.text} {link.url or ''}", width, "    See:  ", " " * 10)
            yield from _wrapped(block.next_step, width, "    Next: ", "          ", "cyan")
            if block.command:
                yield Text(f"    Run:  {plain(block.command)}", "cyan")  # Whole, to be copied.
        case Table():
            yield from _table(block, width)


def _wrapped(
    text: str, width: int, first: str = "", rest: str = "", style: str = ""
) -> Iterator[Text]:
    lines = textwrap.wrap(
        plain(text),
        min(width, _PROSE_WIDTH),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return (Text(line, style) for line in lines)


def _table(block: Table, width: int) -> Iterator[Text]:
    columns = [
        Column(
            plain(heading.text),
            [Text(plain(row[place].text), _STYLES[row[place].tone]) for row in block.rows],
            left=heading.align == "left",
        )
        for place, heading in enumerate(block.headings[1:], 1)
    ]
    names = [plain(row[0].text) for row in block.rows]
    return table(plain(block.headings[0].text), names, columns, width)
