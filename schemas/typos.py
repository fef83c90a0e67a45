"""Notice a misspelt field, which would otherwise be silently ignored."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from fleetpulse.schemas.actions import KINDS, AgentAction
from fleetpulse.schemas.refusal import quote

_FIELDS = {kind: ("kind", *record.__struct_fields__) for kind, record in KINDS.items()}
_ENVELOPE = ("kind", *AgentAction.__struct_fields__)
_LONGEST_TYPO = 40


def typo_hints(data: Mapping[Any, Any]) -> list[str]:
    """A warning for each unknown field that is one edit away from an absent, known one."""
    return [
        f"unknown field {quote(written)} is ignored; did you mean {meant!r}?"
        for meant, written in misspelt_fields(data).items()
    ]


def misspelt_fields(data: Mapping[Any, Any]) -> dict[str, str]:
    """Map each field that seems to have been meant to the way it was written."""
    kind = data.get("kind")
    known = _FIELDS.get(kind.strip().lower(), _ENVELOPE) if isinstance(kind, str) else _ENVELOPE
    return {
        meant: written
        for written in data
        if written not in known and isinstance(written, str) and len(written) <= _LONGEST_TYPO
        for meant in _near_fields(written, known)
        if meant not in data
    }


@lru_cache(maxsize=1024)  # a file repeats its fields on every line
def _near_fields(written: str, known: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(field for field in known if _is_slip(_letters(written), _letters(field)))


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _is_slip(written: str, meant: str) -> bool:
    """Whether they differ by at most one letter added, dropped, changed or swapped."""
    if len(meant) < 4:  # everything short is one letter away from `p` or `id`
        return written == meant
    while written and meant and written[0] == meant[0]:
        written, meant = written[1:], meant[1:]
    swapped = written[:2][::-1] + written[2:]
    return meant in (written[1:], swapped) or meant[1:] in (written, written[1:])
