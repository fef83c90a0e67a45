"""The agent-fitness ledger: a Markdown table with a dispatch in each row."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from xxhash import xxh3_64_hexdigest

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.vocabulary import Outcome
from fleetpulse.streams.ingest.files.buffer import ActionBuffer
from fleetpulse.streams.ingest.files.cells import MAX_TASK_CHARS, UNESCAPED_PIPE, is_absent, visible
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.idle import with_final_idle
from fleetpulse.streams.ingest.files.reader import Confidence, Reader

# The notes come tenth. They are never read, so they may be left off, or hold pipes.
_COLUMNS = ("time", "session", "id", "agent", "model", "task", "tools", "duration_ms", "outcome")
_HEADINGS = ("date", "outcome")
_OUTCOMES = get_args(Outcome)

_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_RULE = re.compile(r":?-+:?")
_EMPHASIS = re.compile(r"(\*\*|__|[*`])([^*`]+)\1")
_DATED = re.compile(r"\d.*\d")
_AROUND_A_WORD = re.compile(r"[\W_]+")


class LedgerReader(Reader):
    name = "ledger"
    title = "an agent-fitness ledger"
    why_no_actions = "no row of its table is a dispatch with ten cells"

    @staticmethod
    def confidence(content: Content) -> Confidence:
        for _, cells in _rows(enumerate(content.sample.split(b"\n"))):
            if len(cells) >= len(_COLUMNS) and _is_dated(cells) and _outcome(cells):
                return Confidence.LIKELY
            if len(cells) >= len(_COLUMNS) and (cells[0].lower(), _word(cells[8])) == _HEADINGS:
                return Confidence.LIKELY
        return Confidence.NONE

    def read(self, content: Content) -> Iterator[Action]:
        buffer = ActionBuffer(content, self.settings, self.tenant)
        in_ledger = True
        for line, cells in _rows(content.lines()):
            wide = len(cells) >= len(_COLUMNS)
            if not _is_dated(cells) and not (wide and _outcome(cells)):
                in_ledger = wide  # A heading: the prose may have narrower tables of its own.
            elif in_ledger or wide:
                self.tally.read += 1
                try:
                    buffer.add(line, _record(cells))
                except Refused as refusal:
                    content.refuse(line, refusal)
        yield from with_final_idle(buffer.close())


def _rows(lines: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, list[str]]]:
    """The rows of tables, leaving out examples in code blocks and comments."""
    closer = None
    for number, raw in lines:
        line = _COLOUR.sub(b"", raw).strip()
        if closer:
            closer = None if closer in line else closer
        elif line.startswith((b"```", b"~~~")) and line[:3] not in line.lstrip(b"`~"):
            closer = line[:3]
        elif line.startswith(b"<!--"):
            closer = None if b"-->" in line else b"-->"
        elif line.startswith(b"|") or line.count(b"|") >= len(_COLUMNS) - 1:
            text = line.decode(errors="replace").removeprefix("|")
            cells = list(map(_plain, UNESCAPED_PIPE.split(text, len(_COLUMNS))[: len(_COLUMNS)]))
            if any(cell and not _RULE.fullmatch(cell) for cell in cells):
                yield number, cells


def _plain(cell: str) -> str:
    cell = visible(cell).replace("\\|", "|")
    return found[2].strip() if (found := _EMPHASIS.fullmatch(cell)) else cell


def _word(cell: str) -> str:
    return _AROUND_A_WORD.sub("", cell[:40]).lower()


def _is_dated(cells: list[str]) -> bool:
    return bool(_DATED.search(cells[0][:40]))


def _outcome(cells: list[str]) -> str | None:
    return word if (word := _word(cells[8])) in _OUTCOMES else None


def _record(cells: list[str]) -> dict[str, Any]:
    # No message quotes a cell: in a row with a cell missing, any of them could be the notes.
    if len(cells) < len(_COLUMNS):
        raise Refused("missing_field", "the row has fewer than ten cells")
    if not (outcome := _outcome(cells)):
        raise Refused("invalid_value", f"the ninth cell must be one of {', '.join(_OUTCOMES)}")
    record = {
        name: cell
        for name, cell in zip(_COLUMNS, cells, strict=True)
        if name != "tools" and not is_absent(cell, required=name == "agent")
    }
    record.setdefault("id", xxh3_64_hexdigest("|".join(cells).encode()))
    if "task" in record:
        record["task"] = record["task"][:MAX_TASK_CHARS]
    return {**record, "kind": "dispatch", "outcome": outcome}
