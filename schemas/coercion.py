"""Read one loosely written value as the type that a record declares for it."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, cast

from msgspec import inspect

from fleetpulse.schemas.actions import MAX_NAME_CHARS
from fleetpulse.schemas.refusal import Refused, quote, suggest

Coercer = Callable[[str, object], Any]
"""Takes a field's name, for messages, and its value. Raises Refused."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_INTEGER = re.compile(r"[+-]?\d{1,30}", re.A)
_DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?", re.A | re.I)
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def clean_name(text: str) -> str:
    """Trim and NFC-normalise a name. A lone surrogate becomes U+FFFD."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text)).strip()


def declared_fields(record: type) -> tuple[inspect.Field, ...]:
    return cast(inspect.StructType, inspect.type_info(record)).fields


def is_name(declared: inspect.Type) -> bool:
    return isinstance(declared, inspect.StrType) and declared.max_length == MAX_NAME_CHARS


def without_none(declared: inspect.Type) -> inspect.Type:
    """The `T` of `T | None`."""
    if isinstance(declared, inspect.UnionType):
        (declared,) = (type_ for type_ in declared.types if not isinstance(type_, inspect.NoneType))
    return declared


def coercer_for(declared: inspect.Type) -> Coercer:
    match without_none(declared):
        case inspect.StrType() as text:
            return as_name if is_name(text) else as_text
        case inspect.BoolType():
            return _as_boolean
        case inspect.IntType() | inspect.FloatType() as limits:
            return partial(_as_number, limits)
        case inspect.LiteralType(values=words):
            return partial(as_word, tuple(map(str, words)))
        case inspect.ListType(item_type=item, min_length=least):
            return partial(_as_list, coercer_for(item), bool(least))
        case inspect.DictType(key_type=key, value_type=item):
            return partial(as_map, coercer_for(key), coercer_for(item))
    raise TypeError(f"no coercer for {declared}")


def or_boolean(as_number: Coercer) -> Coercer:
    """Let a number also be given as true or false."""

    def coerce(field: str, value: object) -> Any:
        if isinstance(value, str):
            value = _BOOLEANS.get(value.strip().lower(), value)
        return as_number(field, int(value) if isinstance(value, bool) else value)

    return coerce


def as_text(field: str, value: object) -> str:
    """Free text. A lone surrogate, left when a sender truncates an emoji, becomes U+FFFD."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100:
        return str(value).removesuffix(".0")
    raise _invalid(field, "text", value)


def as_identifier(field: str, value: object) -> str:
    """An id or a name. A lone surrogate is refused: replacing it could merge two ids."""
    if isinstance(value, str) and _SURROGATE.search(value):
        raise _invalid(field, "valid Unicode", value)
    return as_text(field, value)


def as_name(field: str, value: object) -> str:
    name = clean_name(as_identifier(field, value))
    if not name:
        raise _invalid(field, "a name", value)
    if len(name) > MAX_NAME_CHARS:
        raise Refused(
            "name_too_long",
            f"{field} has {len(name)} characters, over the limit of {MAX_NAME_CHARS}: "
            f"{quote(name)}",
        )
    return name


def as_word(words: Collection[str], field: str, value: object) -> str:
    word = value.strip().lower() if isinstance(value, str) else ""
    if word in words:
        return word
    if len(words) <= 10:
        raise _invalid(field, f"one of {', '.join(words)}", value)
    raise Refused("invalid_value", f"{field} is unknown: {quote(value)}{suggest(word, words)}")


def as_map(as_key: Coercer, as_item: Coercer, field: str, value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise _invalid(field, "an object", value)
    result = {}
    for written, item in value.items():
        if item is not None:
            key = as_key(f"a key of {field}", written)
            result[key] = as_item(f"{field}[{quote(key)}]", item)
    return result


def _as_list(as_item: Coercer, needs_items: bool, field: str, value: object) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise _invalid(field, "a list", value)
    if needs_items and not value:
        raise Refused("invalid_value", f"{field} must not be empty")
    return [as_item(f"{field}[{index}]", item) for index, item in enumerate(value)]


def _as_boolean(field: str, value: object) -> bool:
    if isinstance(value, str):
        value = _BOOLEANS.get(value.strip().lower(), value)
    if isinstance(value, int | float) and value in (0, 1):
        return bool(value)
    raise _invalid(field, "true or false", value)


def _as_number(limits: inspect.IntType | inspect.FloatType, field: str, value: object) -> float:
    number = value
    if isinstance(value, str) and _DECIMAL.fullmatch(text := value.strip()):
        number = int(text) if _INTEGER.fullmatch(text) else float(text)
    whole = isinstance(limits, inspect.IntType)
    if (
        isinstance(number, int | float)
        and not isinstance(number, bool)
        # Every number in a record has limits, and NaN is within none.
        and (limits.ge is None or number >= limits.ge)
        and (limits.gt is None or number > limits.gt)
        and (limits.le is None or number <= limits.le)
        and (not whole or number == int(number))
    ):
        return int(number) if whole else float(number)
    lowest = f"from {limits.ge}" if limits.gt is None else f"above {limits.gt} and up"
    raise _invalid(field, f"a {'whole ' if whole else ''}number {lowest} to {limits.le}", value)


def _invalid(field: str, expected: str, value: object) -> Refused:
    return Refused("invalid_value", f"{field} must be {expected}, not {quote(value)}")
