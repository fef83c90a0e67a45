"""A document on a terminal, or in a pipe."""

import textwrap
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from fleetpulse.streams.reports.columns import Column, table
from fleetpulse.streams.reports.document import Block, Finding, Formula, Line, Section, Table, Tone
from fleetpulse.streams.reports.text import plain

_PROSE_WIDTH = 100
_STYLES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "good": "green",
    "warn": "yellow",
    "bad": "bold red",
}
_RULES = "=-·"  # Under the titles of the top levels, which must show without colour too.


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
