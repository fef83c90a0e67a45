"""Values from a transcript, made fit for an action. The formats are undocumented, and change."""

import re
from functools import lru_cache
from typing import Annotated, Any, TypeVar

import msgspec

from fleetpulse.schemas.actions import MAX_NAME_CHARS
from fleetpulse.schemas.coercion import clean_name
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.times import parse_time, usual_time
from fleetpulse.streams.ingest.files.json_records import without_trailing_commas

T = TypeVar("T")

Bytes = bytes | msgspec.Raw
Id = Annotated[str, msgspec.Meta(max_length=MAX_NAME_CHARS)]
Tokens = Annotated[int, msgspec.Meta(ge=0, le=10**11)]
_COUNTS = list[Tokens]
NULL = msgspec.Raw(b"null")

# JavaScript cuts text in the middle of a character. Whole pairs and other escapes stay.
_HALF_CHARACTER = re.compile(rb"(\\ud[89ab]..\\ud[c-f]..|\\[^u])|\\ud[89a-f]..", re.IGNORECASE)
_WORKTREE = re.compile(r"/\.claude/worktrees/.*")
_HTTP_STATUS = re.compile(r"""(?:API Error:|status|code)["':\s]*([45]\d\d)\b""")
_any = msgspec.json.Decoder()


class Mistyped(Refused):
    """Valid JSON, in which a field has another type than it used to."""


def decode(decoder: msgspec.json.Decoder[T], data: Bytes) -> T:
    """Raises Refused."""
    try:
        try:
            return decoder.decode(data)
        except ValueError:
            whole = _HALF_CHARACTER.sub(lambda match: match[1] or b"?", bytes(data))
            return decoder.decode(without_trailing_commas(whole))
    except RecursionError:
        raise Refused("undecodable", "its JSON is nested too deeply") from None
    except msgspec.ValidationError as error:
        if " - at " not in str(error):
            raise Refused("undecodable", "it is not a JSON object") from None
        raise Mistyped("invalid_value", f"a field has changed its type: {error}") from None
    except ValueError:
        raise Refused("undecodable", "it is not valid JSON") from None


def parsed(data: Bytes | str) -> Any:
    """None for what is not JSON."""
    try:
        return decode(_any, data.encode() if isinstance(data, str) else data)
    except Refused:
        return None


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def text_of(content: object) -> str:
    """Content is a string, or a list of blocks."""
    parts = [as_object(b).get("text") for b in content] if isinstance(content, list) else [content]
    return "\n".join(part for part in parts if isinstance(part, str))


def name(value: object) -> str | None:
    return _name(value[: 2 * MAX_NAME_CHARS]) if isinstance(value, str) else None


@lru_cache(maxsize=1024)  # It also lets actions share one string.
def _name(text: str) -> str | None:
    return clean_name(text)[:MAX_NAME_CHARS].strip() or None


def project_of(folder: str | None) -> str | None:
    path = _WORKTREE.sub("", (folder or "").replace("\\", "/"))
    return name(path.rstrip("/").rpartition("/")[2])


def time_of(timestamp: str | float | None) -> int:
    """Raises Refused."""
    try:
        return (type(timestamp) is str and usual_time(timestamp)) or parse_time(timestamp)
    except ValueError:
        raise Refused("missing_field", "it has no readable timestamp") from None


def http_status(message: str) -> str | None:
    found = _HTTP_STATUS.search(message, 0, 300)
    return found[1] if found else None


def tokens(usage: dict[str, Any], *keys: str) -> int:
    """Their sum. Raises Refused."""
    try:
        counts = msgspec.convert([usage.get(key) or 0 for key in keys], _COUNTS, strict=False)
    except msgspec.ValidationError:
        raise Mistyped("invalid_value", f"{' or '.join(keys)} is not a count of tokens") from None
    return sum(counts)
