"""Times as people and spreadsheets write them, rewritten as `parse_time` takes them.

dateutil fills in what is missing, reorders the parts until they fit, and reads GMT+2 as two hours
behind. Here every part must be written, and one order holds for the whole file.
"""

import re
from contextlib import suppress
from datetime import date

from fleetpulse.schemas.refusal import Refused, quote
from fleetpulse.schemas.times import DAY_MS, format_time
from fleetpulse.streams.ingest.files.cells import folded
from fleetpulse.streams.ingest.files.convention import Ambiguous, Convention

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = [*_MONTH_NAMES.split(), "december"]
_LONGEST = 80
_RECENT_YEAR = 20

_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CLOCK = re.compile(
    r"(?:^|(?<=\d)[t_]|(?<=\d{4}):|,? (?:at |- )?)(?P<hour>\d\d?)"
    r"(?:(?P<mark>[:.])(?P<minute>\d\d)(?:(?P=mark)(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r"|(?= ?[ap]\.?m))(?: ?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?:z|utc?|gmt|\((?:utc|gmt)\)))?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?(?: utc| \([a-z ]+\))?)?(?=,? |$)"
)
_COMPACT = re.compile(r"(20\d\d)([01]\d)([0-3]\d)(?:[t_ -]?(\d\d)(\d\d)(\d\d)?([.z+-].*)?)?")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)[.日]?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
_WITH_MONTH_NAME = [
    re.compile(r"[-/., ]*(?:of )?".join(parts))
    for parts in (
        (_DAY, _MONTH, r"(?P<year>\d{4}|\d\d)"),
        (_MONTH, _DAY + r"\b", r"(?P<year>\d{4}|\d\d)"),
        (r"(?P<year>\d{4})", _MONTH, _DAY),
    )
]
_COUNT = re.compile(r"\d+(?:[.,]\d+)?")
_GROUPED_COUNT = re.compile(r"\d{1,3}([,. '])\d{3}(?:\1\d{3}){2,}")
_ROUNDED_COUNT = re.compile(r"\d(?:[.,]\d{1,8})?e\+?\d+")

# Spreadsheets count days from 1899. These are the years 2000 to 2099.
_SERIAL_DAYS = range(36_526, 73_051)
_SERIAL_EPOCH = 25_569


class Dates:
    """The times of one file."""

    def __init__(self, order: str | None) -> None:
        self._given = order
        self._order = Convention(order, "--date-order")
        self._counts_from_1970 = False
        self._year_is_last = order is not None
        self._complete = False

    def close(self) -> None:
        self._order.close()
        self._complete = True

    def normalise(self, written: object) -> object:
        """An unknown form is returned unchanged, for validation to refuse. Raises Ambiguous."""
        if not isinstance(written, str | int | float) or len(str(written)) > _LONGEST:
            return written
        text = folded(str(written)).removeprefix("'")
        if compact := _COMPACT.fullmatch(text):
            year, month, day, hour, minute, second, rest = compact.groups("")
            return f"{year}-{month}-{day}T{hour or '00'}:{minute or '00'}:{second or '00'}{rest}"
        if _COUNT.fullmatch(text):
            return self._count(text.replace(",", "."))
        if _GROUPED_COUNT.fullmatch(text):
            return re.sub(r"\D", "", text)
        if _ROUNDED_COUNT.fullmatch(text):
            raise Refused("invalid_value", f"time {quote(written)} was rounded by a spreadsheet")

        text, clock = _split_clock(_WEEKDAY.sub("", text))
        meant = self._day(text, f"time {quote(written)}") if clock else None
        return f"{meant}T{clock}" if meant else written

    def _count(self, text: str) -> str:
        """Days since 1899, unless other times show that the file counts seconds from zero."""
        count = float(text)
        if int(count) not in _SERIAL_DAYS:
            self._counts_from_1970 |= count < 1e8
            return text
        if not self._complete:
            raise Ambiguous
        if self._counts_from_1970:
            return text
        return format_time(round((count - _SERIAL_EPOCH) * DAY_MS))

    def _day(self, text: str, subject: str) -> date | None:
        if found := _YEAR_FIRST.fullmatch(text):
            return _date(*found.groups())
        if found := _YEAR_LAST.fullmatch(text):
            first, mark, second, year = found.groups()
            if len(year) == 2:
                self._check_year_is_last(int(first), mark, int(year), subject)
            readings = {"dmy": _date(year, second, first), "mdy": _date(year, first, second)}
            possible = [order for order, day in readings.items() if day]
            if len(possible) == 1:
                if self._given not in (None, *possible):
                    reason = f"{subject} is no date with --date-order {self._given}"
                    raise Refused("invalid_value", reason)
                self._order.observe(possible[0])
                return readings[possible[0]]
            if readings["dmy"] == readings["mdy"]:
                return readings["dmy"]
            return self._order.choose(subject, readings, usual="dmy" if mark == "." else None)
        for pattern in _WITH_MONTH_NAME:
            if found := pattern.fullmatch(text):
                for number, name in enumerate(_MONTHS, start=1):
                    if name.startswith(found["month"]):
                        return _date(found["year"], str(number), found["day"])
        return None

    def _check_year_is_last(self, first: int, mark: str, last: int, subject: str) -> None:
        """26-11-03 could start with its year. 03-11-26 and 25/11/26 are taken to end with it."""
        if first < _RECENT_YEAR:
            self._year_is_last = True
        elif not self._year_is_last and (mark == "-" or last < _RECENT_YEAR):
            raise Ambiguous(
                f"{subject} could start with its year or its day; "
                "write the year in full, or give --date-order dmy"
            )


def _date(year: str, month: str, day: str) -> date | None:
    with suppress(ValueError):
        return date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
    return None


def _split_clock(text: str) -> tuple[str, str | None]:
    """The text without its time of day, and that time in RFC 3339; None if it is impossible."""
    # At the start of the text, 03.04.26 is a date and not a time.
    clocks = (c for c in _CLOCK.finditer(text) if c.start() or c["mark"] != ".")
    if not (clock := next(clocks, None)):
        return text.removesuffix(" utc").removesuffix(" gmt"), "00:00"
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            return text, None
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    part = clock.groupdict("")
    zone = f"{part['sign'] or '+'}{part['hours']:0>2}:{part['minutes']:0>2}"
    rest = (text[: clock.start()] + text[clock.end() :]).strip(", ")
    return rest, f"{hour:02}:{part['minute']:0>2}:{part['second']:0>2}{part['fraction']}{zone}"
