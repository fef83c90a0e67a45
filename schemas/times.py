"""Instants, which are milliseconds since the epoch everywhere inside fleetpulse."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

from fleetpulse.schemas.refusal import quote

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
MAX_TIME_MS = 253_402_300_799_999  # the end of the year 9999

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_OUT_OF_RANGE = "it must lie in the years 1970 to 9999"

# `fromisoformat` misreads some near misses (`2026-11-03+02:00` as two o'clock), so it is given
# only text of these shapes.
_USUAL = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(?:\.\d+)?(?:Z|[+-]\d\d:[0-5]\d)", re.A)
_CALENDAR = re.compile(
    r"(\d{4}-\d\d-\d\d)"
    r"(?:[T ](\d\d:\d\d)(?::(\d\d)([.,]\d+)?)? ?(?:Z|UTC|([+-]\d\d(?::?[0-5]\d)?))?)?",
    re.A | re.I,
)
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d*)?(?:e[+-]?\d{1,3})?", re.A | re.I)
_DATE_WITHOUT_DASHES = re.compile(r"20\d\d[01]\d[0-3]\d(?:\d{6})?")
_SECONDS = {f"{n:02}.": n * SECOND_MS for n in range(60)}
_MILLISECONDS = {f"{n:03}Z": n for n in range(1000)}
_DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+) ?", re.A)
_UNITS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        7 * 86_400: "w week weeks",
    }.items()
    for spelling in spellings.split()
}


def parse_time(value: object) -> int:
    """Read RFC 3339, a date, or a count since the epoch, rounding down to the millisecond.

    A count below 10¹¹ is in seconds; each further factor of 1,000 makes it milliseconds,
    microseconds, then nanoseconds. Raises ValueError.
    """
    try:
        if isinstance(value, str):
            time_ms = _from_iso(value) if _USUAL.fullmatch(value) else _from_text(value.strip())
        elif isinstance(value, (int, float)) and not isinstance(value, bool):
            time_ms = _from_count(value)
        else:
            raise ValueError("expected text or a number")
        if not 0 <= time_ms <= MAX_TIME_MS:
            raise ValueError(_OUT_OF_RANGE)
    except ValueError as error:
        raise ValueError(f"{quote(value)} is not a time: {error}") from None
    return time_ms


def usual_time(text: str) -> int | None:
    """A faster `parse_time` for the form that `format_time` writes. None for any other."""
    second, millisecond = _second(text[:20]), _MILLISECONDS.get(text[20:])
    return None if second is None or millisecond is None else second + millisecond


@lru_cache(maxsize=4096)
def _second(text: str) -> int | None:
    second = _SECONDS.get(text[17:])
    return None if second is None or (minute := _minute(text[:17])) is None else minute + second


@lru_cache(maxsize=256)
def _minute(text: str) -> int | None:
    whole = text + "00Z"
    with suppress(ValueError):
        return parse_time(whole) if _USUAL.fullmatch(whole) else None
    return None


def _from_iso(text: str) -> int:
    since = datetime.fromisoformat(text) - _EPOCH
    return since.days * DAY_MS + since.seconds * SECOND_MS + since.microseconds // 1000


def _from_text(text: str) -> int:
    if match := _CALENDAR.fullmatch(text):
        date, clock, second, fraction, offset = match.groups("")
        if second == "60":  # a leap second stays in its own minute
            second, fraction = "59", ".999"
        return _from_iso(f"{date}T{clock or '00:00'}:{second or '00'}{fraction}{offset or 'Z'}")
    if _NUMBER.fullmatch(text) and not _DATE_WITHOUT_DASHES.fullmatch(text):
        return _from_count(Decimal(text))
    raise ValueError("expected the form 2026-11-03T09:15:00Z, or seconds since 1970")


def _from_count(count: int | float | Decimal) -> int:
    if not 0 <= count < 10**21:
        raise ValueError(_OUT_OF_RANGE)
    if count >= 10**17:
        return int(count) // 1_000_000
    if count >= 10**14:
        return int(count) // 1000
    if count >= 10**11:
        return int(count)
    if isinstance(count, Decimal):
        numerator, denominator = count.as_integer_ratio()
        return numerator * 1000 // denominator
    # The float nearest to 1.001 is a little below it, and must still give 1001.
    nearest = round(count * 1000)
    return nearest - 1 if nearest / 1000 > count else nearest


def format_time(time_ms: int) -> str:
    """Write an instant as `2026-11-03T09:45:00.000Z`."""
    moment = _EPOCH + timedelta(milliseconds=time_ms)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_duration(text: str) -> float:
    """Seconds, from `90s`, `30 min`, `1h30m` or `2 days`. Raises ValueError."""
    parts = _DURATION_PART.findall(text := text.strip().lower())
    if not parts or _DURATION_PART.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f"{quote(text)} is not a length of time: expected the form 30m, 2h or 7d")
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def format_duration(seconds: float) -> str:
    """Write a length of time as a person would say it: `45 s`, `30 min`, `2.5 h`, `7 days`."""
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{round(seconds, 1):g} s"
