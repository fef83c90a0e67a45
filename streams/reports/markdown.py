"""A document as GitHub-flavoured Markdown, for an issue, a chat or a job summary."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from fleetpulse.streams.reports.document import Block, Finding, Formula, Line, Link, Section, Table
from fleetpulse.streams.reports.text import plain

_MARKUP = re.compile(
    r"""
      [\\`*\[\]<>|~&\#$]
    | (?<![^\W_])_ | _(?![^\W_])    # an underscore inside a word is no emphasis
    | :(?=//) | (?<=www)\.          # what would make a bare address a link
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"^(?=[-+])|^\d+(?=[.)](?: |$))")


def to_markdown(document: Section) -> str:
    return _block(document, 1)


def escaped(text: str) -> str:
    """Text that Markdown shows as it is, even at the start of a line."""
    return _LIST_MARKER.sub(r"\g<0>\\", _inline(text))


def _inline(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", plain(text).strip())
    # Mentions and mail links ignore a backslash, but do not reach across a comment.
    return text.replace("@", "@<!---->")


def _block(block: Block, level: int) -> str:
    match block:
        case Section():
            title = f"{'#' * level} {escaped(block.title)}"
            return "\n\n".join([title, *(_block(each, level + 1) for each in block.blocks)])
        case Line() | Formula():
            return escaped(block.text)
        case Finding():
            marker = f"{block.rank}. "
            points = [
                *map(escaped, block.reasons),
                *(f"**See:** {_link(link)}" for link in block.evidence),
                f"**Next:** {escaped(block.next_step)}",
            ]
            if block.command:
                points.append(f"**Run:** {escaped(block.command)}")
            lines = (f"{' ' * len(marker)}- {point}" for point in points)
            return "\n".join([f"{marker}**{escaped(block.title)}**", *lines])
        case Table():
            return "\n".join(
                [
                    _row(_inline(heading.text) for heading in block.headings),
                    _row("--:" if each.align == "right" else "---" for each in block.headings),
                    *(_row(_inline(cell.text) for cell in row) for row in block.rows),
                ]
            )


def _link(link: Link) -> str:
    text = _inline(link.text)
    return f"[{text}]({quote(link.url, safe='%/:?#&=@+,;~')})" if link.url else text


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
