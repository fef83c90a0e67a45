"""The fields of actions, and their names and values as people type them."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import inspect

from fleetpulse.schemas.actions import KINDS
from fleetpulse.schemas.coercion import declared_fields, without_none
from fleetpulse.schemas.refusal import Refused, quote
from fleetpulse.streams.ingest.files.cells import folded, is_absent
from fleetpulse.streams.ingest.files.numbers import Numbers

FIELDS = {kind: {f.name: f for f in declared_fields(record)} for kind, record in KINDS.items()}
_NAMES = {"kind", *(name for fields in FIELDS.values() for name in fields)}
_NAME_OF_LETTERS = {name.replace("_", ""): name for name in _NAMES}
_KIND_OF_LETTERS = {kind.replace("_", ""): kind for kind in KINDS}
_NOT_A_LETTER = re.compile(r"[\W_]+")
_LONGEST_NAME = 80

_BOOLEANS = {
    **dict.fromkeys(("y", "t", "on", "wahr", "vrai", "verdadero", "ja", "oui", "✓"), True),
    **dict.fromkeys(("n", "f", "off", "falsch", "faux", "falso", "nein", "non", "✗"), False),
}
_BETWEEN_ITEMS = re.compile(r"[;|\n]|(?<!\d),|,(?!\d)")
_BETWEEN_KEY_AND_VALUE = re.compile("[:=]")


@lru_cache(maxsize=1024)
def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", folded(text))


def field_name(written: str) -> str | None:
    """`task_type`, for `Task Type`, `taskType` or `TASK-TYPE`."""
    return _NAME_OF_LETTERS.get(_letters(written)) if len(written) <= _LONGEST_NAME else None


def kind_name(written: object) -> str | None:
    if isinstance(written, str) and len(written) <= _LONGEST_NAME:
        return _KIND_OF_LETTERS.get(_letters(written))
    return None


def with_field_names(record: Mapping[str, Any]) -> dict[str, Any]:
    """The record with its keys normalised. A key that is already exact wins over a variant."""
    return {
        name if (name := field_name(key)) and name not in record else key: value
        for key, value in record.items()
    }


def normalise(field: str, value: object, declared: inspect.Type, numbers: Numbers) -> object:
    """A value as the JSON form would hold it, as far as it can be understood."""
    match without_none(declared), value:
        case inspect.IntType() | inspect.FloatType() as limits, str(text):
            absent = is_absent(text, required=True)
            return None if absent else numbers.normalise(field, text, limits)
        case inspect.BoolType(), str(text):
            return _BOOLEANS.get(folded(text), text)
        case inspect.LiteralType(values=words), str(text):
            return word if (word := _snake_case(text)) in words else text
        case inspect.ListType(item_type=item), str() | list():
            items = _typed_list(value, item) if isinstance(value, str) else value
            return [normalise(field, each, item, numbers) for each in items]
        case inspect.DictType(value_type=item), str() | dict():
            pairs = _typed_map(field, value) if isinstance(value, str) else value
            return {key: normalise(field, each, item, numbers) for key, each in pairs.items()}
    return value


def _snake_case(text: str) -> str:
    return folded(text).replace("-", "_").replace(" ", "_")


def _typed_list(text: str, item: inspect.Type) -> list[Any]:
    """From JSON, `a, b`, `a; b` or `['a', 'b']`."""
    if isinstance(parsed := _json(text), list):
        return parsed
    items = _items(text)
    if isinstance(item, inspect.LiteralType):  # Unlike names, these never hold a space.
        items = [
            word
            for each in items
            for word in ([each] if _snake_case(each) in item.values else each.split())
        ]
    return [_unquoted(each) for each in items]


def _typed_map(field: str, text: str) -> dict[str, Any]:
    """From JSON, `a=1; b=2`, `a: 1, b: 2` or `{'a': 1}`."""
    if isinstance(parsed := _json(text), dict):
        return parsed
    pairs = [_BETWEEN_KEY_AND_VALUE.split(item) for item in _items(text)]
    if any(len(pair) != 2 for pair in pairs):
        raise Refused("invalid_value", f"{field} must be like a=1; b=2, not {quote(text)}")
    return {_unquoted(key): _unquoted(value) for key, value in pairs}


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except RecursionError:
        raise Refused("undecodable", "a value is nested too deeply") from None
    except ValueError:
        return None


def _items(text: str) -> list[str]:
    text = text.strip()
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        text = text[1:-1]
    return list(filter(str.strip, _BETWEEN_ITEMS.split(text)))


def _unquoted(text: str) -> str:
    return text.strip().strip("\"'“”‘’")
