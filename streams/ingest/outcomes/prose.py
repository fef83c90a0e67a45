"""The parts of a Markdown report in which an agent speaks of its own work."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_EDGE_LINES = 5
_OPENING_SENTENCES = 3
_PREAMBLE_CHARS = 80
_MAX_LINE_CHARS = 1000

_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_QUOTED = re.compile(r"""`[^`]*`|"[^"]*"|“[^”]*”|(?<!\w)['‘][^'’]*['’](?!\w)""")
_QUOTE_MARK = re.compile("[`\"“'‘]")
_DECORATION = re.compile(r"\A\W+")
_LIST_ITEM = re.compile(r"(?:[-*+•]|\d+[.)])\s")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_STATUS_END = r"\s*(?:$|[:.,;(!—–]|- |\b(?:on|by|because|due)\b)"
_LABEL = r"\W*+(?:(?:final|task|overall) )?(?:status|outcome|result)[*\s]*[:=]"
_STATUS_LABEL = re.compile(_LABEL, re.IGNORECASE)
_LABELLED_STATUS = re.compile(rf"{_LABEL}\W*+([\w -]+?){_STATUS_END}", re.IGNORECASE)
_BARE_STATUS = re.compile(
    r"([\w-]+)(?:\s*(?::|[—–]|\s-)(?!\s*(?:none|no|n/a|nothing|\d+)\W*$)|\W*$)", re.IGNORECASE
)


class Prose(NamedTuple):
    opening: list[str]
    """The first few sentences."""
    statuses: list[str]
    """What status lines say: `blocked`, for both `Status: blocked` and `BLOCKED: no token`."""
    edges: list[str]
    """The first and last few lines."""


def own_words(text: str) -> Prose:
    """Pick those parts out, leaving aside code, tables and quotations."""
    if (status := _json_status(text)) is not None:
        return Prose([], [status], [f"status: {status}"])
    lines = list(_prose_lines(text))
    edges = lines[:_EDGE_LINES] + lines[_EDGE_LINES:][-_EDGE_LINES:]
    bare = {line: _bare(line) for line in edges}
    return Prose(_opening(lines, bare), _statuses(lines, bare), list(bare.values()))


def _json_status(text: str) -> str | None:
    """The `status` of a result that is one JSON object, as structured output is."""
    body = text.removeprefix("```json").strip("`\n ")
    try:
        status = json.loads(body).get("status") if body.startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return status if isinstance(status, str) else None


def _prose_lines(text: str) -> Iterator[str]:
    fence = None
    for raw in text.splitlines():
        line = raw.strip()[:_MAX_LINE_CHARS]
        if fence:
            if line.startswith(fence):
                fence = None
        elif opened := _FENCE.match(line):
            fence = opened[0]
        elif line.strip("-=*_") and not line.startswith((">", "|")) and not _indented(raw):
            yield line


def _indented(line: str) -> bool:
    return line.startswith(("    ", "\t"))


def _bare(line: str) -> str:
    """A line without quotations and Markdown. One word of code, such as a tool's name, stays."""

    def unquote(quoted: re.Match[str]) -> str:
        word = re.fullmatch(r"`([\w-]+)`", quoted[0])
        return word[1] if word else "_"

    if _QUOTE_MARK.search(line):
        line = _QUOTED.sub(unquote, line)
    return _DECORATION.sub("", line, count=1).replace("*", "").replace("’", "'").strip()


def _opening(lines: list[str], bare: dict[str, str]) -> list[str]:
    """The first paragraph, and the next after a mere "Let me summarise.", up to the body."""
    sentences: list[str] = []
    for line in lines[:_EDGE_LINES]:
        heading = line.startswith("#")
        if _LIST_ITEM.match(line) or (heading and sentences):
            break
        if not heading:
            sentences += _SENTENCE_END.split(bare[line])
        if sum(map(len, sentences)) > _PREAMBLE_CHARS:
            break
    return sentences[:_OPENING_SENTENCES]


def _statuses(lines: list[str], edges: dict[str, str]) -> list[str]:
    statuses = []
    for line, bare in edges.items():
        first = line == lines[0]
        if found := _LABELLED_STATUS.match(bare):
            # Several status lines describe a list of other things, such as tickets or checks.
            if first or sum(1 for each in lines if _STATUS_LABEL.match(each)) <= 1:
                statuses.append(found[1])
        elif found := _BARE_STATUS.match(bare):
            # Further down, "Blocked:" may head a section; only capitals make it a status there.
            capitals = found[1].isupper() and not line.startswith("#")
            if first or ((capitals or "-" in found[1]) and not _LIST_ITEM.match(line)):
                statuses.append(found[1])
    return statuses
