"""Numbers with decimal commas, thousands separators and per cent signs."""

import re
from decimal import Decimal

from msgspec.inspect import FloatType, IntType

from fleetpulse.schemas.refusal import Refused, quote
from fleetpulse.streams.ingest.files.cells import folded
from fleetpulse.streams.ingest.files.convention import Convention

_LONGEST = 60
_UNITS = {"duration_ms": "ms", "silence_seconds": "s"}
_ACCOUNTING_MINUS = re.compile(r"\((.+)\)|(.+)-")
_MINUS = str.maketrans("−–", "--")


def _form(mark: str, separator: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{separator}]\d\d)*[{separator} '’_]\d{{3}})+"
    return re.compile(rf"([+-]?)({grouped}|\d+|(?=.\d))(?:[{mark}](\d*))?(e[+-]?\d{{1,3}})?", re.A)


_FORMS = {"point": _form(".", ","), "comma": _form(",", ".")}


class Numbers:
    """The numbers of one file. `usual` is the mark that `1.234` has, failing other evidence."""

    def __init__(self, mark: str | None, usual: str | None) -> None:
        self._given = mark
        self._usual = usual
        self._mark = Convention(mark, "--decimal-mark")

    def close(self) -> None:
        self._mark.close()

    def normalise(self, field: str, written: str, limits: IntType | FloatType) -> str:
        """An unknown form is returned unchanged, for validation to refuse. Raises Ambiguous."""
        if (written.isdigit() and written.isascii()) or len(written) > _LONGEST:
            return written
        text = folded(written).removeprefix("'").translate(_MINUS)
        text = text.removesuffix(_UNITS.get(field, "")).rstrip()
        if debit := _ACCOUNTING_MINUS.fullmatch(text):
            text = f"-{debit[1] or debit[2]}"
        scale = 1
        if text.endswith("%") and limits.le in (1, 100):
            text, scale = text[:-1].rstrip(), 100 if limits.le == 1 else 1
        readings = {
            mark: Decimal(_plain(found)) / scale
            for mark, form in _FORMS.items()
            if (found := form.fullmatch(text))
        }
        if not readings:
            return written
        if len(set(readings.values())) == len(readings):
            return str(self._pick(f"{field} {quote(written)}", text, readings, limits))
        return str(readings["point"])

    def _pick(
        self, subject: str, text: str, readings: dict[str, Decimal], limits: IntType | FloatType
    ) -> Decimal:
        if self._given:
            if self._given not in readings:
                reason = f"{subject} is no number with --decimal-mark {self._given}"
                raise Refused("invalid_value", reason)
            return readings[self._given]
        whole = isinstance(limits, IntType)
        if len(readings) == 2:
            if limits.le is not None and limits.le < 1000:
                return min(readings.values(), key=abs)
            # A count of 1,234 is no fraction. But programs do write 1.234 for a duration.
            if whole and readings["comma"] % 1:
                del readings["comma"]
        if len(readings) == 2:
            usual = self._usual if "." in text and not whole else None
            return self._mark.choose(subject, readings, usual)
        [(mark, number)] = readings.items()
        self._mark.observe(mark)
        return number


def _plain(number: re.Match[str]) -> str:
    sign, whole, fraction, exponent = number.groups("")
    digits = "".join(filter(str.isdigit, whole))
    return f"{sign}{digits or 0}.{fraction}{exponent}"
