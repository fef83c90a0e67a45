"""The checks on a terminal: a line for each, with any advice beneath it."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from fleetpulse.streams.reports.text import plain
from fleetpulse.streams.tools.doctor.check import Check, Status

_STYLES: dict[Status, str] = {
    "ok": "green",
    "warning": "yellow",
    "failed": "bold red",
    "skipped": "dim",
}
_STATUS_WIDTH, _NAME_WIDTH, _MAX_WIDTH, _MIN_TEXT_WIDTH = 9, 14, 100, 30
_INDENT = " " * (_STATUS_WIDTH + _NAME_WIDTH)


def print_checks(console: Console, checks: Sequence[Check]) -> None:
    width = max(min(console.width, _MAX_WIDTH) - len(_INDENT), _MIN_TEXT_WIDTH)
    lines = (line for check in checks for line in _lines(check, width))
    console.print(Text("\n").join(lines), soft_wrap=True)


def _lines(check: Check, width: int) -> Iterator[Text]:
    style = "dim" if check.status == "skipped" else ""
    first, *rest = _wrap(check.found, width)
    yield Text.assemble(
        (check.status.ljust(_STATUS_WIDTH), _STYLES[check.status]),
        (check.name.ljust(_NAME_WIDTH), style or "bold"),
        (first, style),
    )
    yield from (Text(_INDENT + line, style) for line in rest)
    if check.advice:
        yield from (Text(_INDENT + line, "cyan") for line in _wrap(f"Next: {check.advice}", width))


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(plain(text), width, break_long_words=False, break_on_hyphens=False)
