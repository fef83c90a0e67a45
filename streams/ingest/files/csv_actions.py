"""Actions as CSV, with a column for each field."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.ingest.files.buffer import ActionBuffer
from fleetpulse.streams.ingest.files.cells import is_absent
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.csv_rows import Dialect, csv_rows
from fleetpulse.streams.ingest.files.fields import FIELDS, field_name, kind_name
from fleetpulse.streams.ingest.files.reader import Confidence, Reader

_TITLE_LINES = 50
_LONGEST_HEADER = 16 * 1024
_ENVELOPE = frozenset({"kind", "time", "agent"})
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^\w"\'\n ])', re.IGNORECASE)
_RULE = re.compile(r"[-=:+ ]*")
_KEPT_AS_TEXT = re.compile(r'="(.*)"')  # How a spreadsheet is told to keep leading zeros.


class _Header(NamedTuple):
    line: int
    dialect: Dialect
    columns: list[str]


class CsvActionsReader(Reader):
    name = "csv"
    title = "CSV actions"
    why_no_actions = "no row under a header with kind and time is a valid action"

    @staticmethod
    def confidence(content: Content) -> Confidence:
        if not (header := _find_header(content.sample)):
            return Confidence.NONE
        in_prose = b"```" in b"".join(content.sample.split(b"\n", header.line)[: header.line])
        whole = {"kind", "time"} <= set(header.columns)
        return Confidence.STRONG if whole and not in_prose else Confidence.WEAK

    def read(self, content: Content) -> Iterator[Action]:
        if not (header := _find_header(content.sample)):
            content.mark_unreadable(
                None, f"its first {_TITLE_LINES} lines hold no header with kind, time"
            )
            return
        # Semicolons are what spreadsheets use where the comma is the decimal mark.
        usual_mark = None if header.dialect.delimiter == ";" else "point"
        buffer = ActionBuffer(content, self.settings, self.tenant, usual_mark)
        columns = header.columns
        for line, cells in csv_rows(content, header.dialect):
            if line <= header.line or all(map(_RULE.fullmatch, cells)):
                continue
            if _is_header(cells):  # Files that were joined need not agree on their columns.
                columns = _columns(cells)
                continue
            self.tally.read += 1
            if _is_remark(columns, cells):
                self.tally.ignored["title, comment or total"] += 1
                content.warn(line, "a row with no kind and no time is taken for a remark")
                continue
            try:
                buffer.add(line, _record(columns, cells))
            except Refused as refusal:
                content.refuse(line, refusal)
        yield from buffer.close()


def _find_header(sample: bytes) -> _Header | None:
    """The line and dialect that give the most known columns."""
    lines = sample.decode(errors="replace").split("\n", _TITLE_LINES)[:_TITLE_LINES]
    declared = _DECLARED_SEPARATOR.match(lines[0])
    best, most = None, 0
    for number, line in enumerate(lines, start=1):
        if len(line) > _LONGEST_HEADER or line.lstrip().startswith(("{", "[")):
            continue
        for delimiter in declared[1] if declared else ",;\t|":
            for dialect in (Dialect(delimiter, '"'), Dialect(delimiter, "'")):
                cells = dialect.row([line], strict=False)
                if line.lstrip().startswith("'") == (dialect.quotechar == "'") and _is_header(
                    cells
                ):
                    known = sum(field_name(cell) is not None for cell in cells)
                    if known > most:
                        best, most = _Header(number, dialect, _columns(cells)), known
        if best and "kind" in best.columns and "time" in best.columns:
            break
    return best


def _is_header(cells: list[str]) -> bool:
    names = _ENVELOPE.intersection(map(field_name, filter(None, cells)))
    return len(names) > 1


def _columns(cells: list[str]) -> list[str]:
    return [field_name(cell) or cell for cell in cells]


def _is_remark(columns: list[str], cells: list[str]) -> bool:
    """A title, a comment, a row of units or a total."""
    if cells[0].startswith("#") or sum(map(bool, cells)) == 1:
        return not any(map(kind_name, cells))
    row = dict(zip(columns, cells, strict=False))
    timed = any(map(str.isdigit, row.get("time", "")))
    return "time" in columns and not timed and not any(map(kind_name, cells))


def _record(columns: list[str], cells: list[str]) -> dict[str, Any]:
    row = list(zip(columns, cells, strict=False))
    fields = FIELDS.get(kind_name(dict(row).get("kind")) or "", {})
    if len(cells) > len(columns):
        # An unquoted 0,5 pushes its 5 into the next column, and may push only blanks off the end.
        strays = (
            before in fields and name not in fields and (left.lstrip("-") + cell).isdigit() and cell
            for (before, left), (name, cell) in pairwise(row)
            if left
        )
        if any(cells[len(columns) :]) or any(strays):
            reason = f"it has {len(cells)} cells for {len(columns)} columns; is a quote missing?"
            raise Refused("undecodable", reason)

    record: dict[str, Any] = {}
    for name, cell in row:
        if is_absent(cell, required=name in fields and fields[name].required):
            continue
        if kept := _KEPT_AS_TEXT.fullmatch(cell):
            cell = kept[1]
        parent, dot, key = name.partition(".")
        if dot and (field := field_name(parent)) and field not in columns:
            record.setdefault(field, {})[key] = cell
        elif record.setdefault(name, cell) != cell and name in fields:
            raise Refused("invalid_value", f"two columns are named {name}, and they differ")
    return record
