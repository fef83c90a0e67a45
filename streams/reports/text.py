"""Writing to a terminal, where what users wrote must stay text."""

import sys
import unicodedata
from typing import TextIO

from rich.console import Console

# Controls, invisible formatting (which holds the bidi marks), lone surrogates, line separators.
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are spelt with these.
_UNLIMITED_WIDTH = 10_000


def plain(text: str) -> str:
    r"""Spell out whatever could move the cursor or reorder a line: ESC becomes `\x1b`."""
    return text if text.isprintable() else "".join(map(_visible, text))


def stdout_console() -> Console:
    """Where results go."""
    return _console(sys.stdout)


def stderr_console() -> Console:
    """Where summaries, warnings and progress go."""
    return _console(sys.stderr)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit on the spot; the command frame decides instead.


def _console(file: TextIO) -> Console:
    """A console that reads no markup. Only a terminal gets colour (unless NO_COLOR) or a width."""
    terminal = file.isatty()
    return _Console(
        file=file,
        force_terminal=terminal,
        width=None if terminal else _UNLIMITED_WIDTH,
        markup=False,
        emoji=False,
        highlight=False,
    )


def _visible(char: str) -> str:
    if unicodedata.category(char) in _HIDDEN_CATEGORIES and char not in _JOINERS:
        return char.encode("unicode_escape").decode("ascii")
    return char
