"""Cleaning a table's cells of invisible characters, and recognising placeholders like n/a."""

import re
import unicodedata

MAX_TASK_CHARS = 80
UNESCAPED_PIPE = re.compile(r"(?<!\\)\|")

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\ufeff]")
_HARD_SPACE = re.compile(r"[\xa0\u202f]")
_PLACEHOLDERS = frozenset({"", "-", "--", "–", "—", "?", "n/a", "#n/a", "n.a.", "null", "\\n"})
_MAYBE_WORDS = frozenset({"na", "<na>", "nan", "nat", "nil", "none", "(blank)"})


def visible(cell: str) -> str:
    """Without invisible characters, so that two names that look alike are one agent."""
    if cell.isprintable():
        return cell.strip()
    return _HARD_SPACE.sub(" ", _INVISIBLE.sub("", cell)).strip()


def folded(text: str) -> str:
    """A short value in lower case, with plain digits and letters and single spaces."""
    return " ".join(unicodedata.normalize("NFKC", visible(text)).lower().split())


def is_absent(cell: str, *, required: bool = False) -> bool:
    """Where a value is required, `none` and `NA` are ordinary text."""
    cell = cell.lower()
    return cell in _PLACEHOLDERS or (not required and cell in _MAYBE_WORDS)
