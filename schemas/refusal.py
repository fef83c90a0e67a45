"""Why a record is not accepted."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches

CODES = (
    "undecodable",
    "missing_field",
    "invalid_value",
    "too_large",
    "name_too_long",
    "future_time",
    "unknown_schema",
    "over_cap",
)
MAX_REASON_CHARS = 400


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        str(x)  # Raises for a huge one, where newer Pythons would show its address.
        return super().repr_int(x, level)


_brief = _Brief()
_brief.maxlevel = 2
_brief.maxstring = _brief.maxlong = _brief.maxother = 60


class Refused(ValueError):
    """A record that changes no state. `code` is one of `CODES`; `reason` is for a person."""

    def __init__(self, code: str, reason: str) -> None:
        self.code = code
        # A reason is logged and written to Kafka, so it must be short and encodable.
        self.reason = _cut(reason.encode(errors="backslashreplace").decode(), MAX_REASON_CHARS)
        super().__init__(code, self.reason)

    def __str__(self) -> str:
        return self.reason


def quote(value: object) -> str:
    """Show a sender's value in a message: on one line and short, whatever its size or depth."""
    try:
        return _cut(_brief.repr(value), 80)
    except ValueError:  # Python declines to print an integer of thousands of digits
        return "a huge number"


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message that offers the nearest known word, or nothing when none is near."""
    near = get_close_matches(word[:80].lower(), list(known), n=1, cutoff=0.7)
    return f"; did you mean {near[0]!r}?" if near else ""


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."
