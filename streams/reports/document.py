"""A document as plain data: what to say, apart from how it looks.

Every string is literal text, often a user's. It carries no markup, so each renderer escapes all
of it. `msgspec.json.encode` turns a document into JSON, in which a block's `type` names its class.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Tone = Literal["plain", "quiet", "good", "warn", "bad"]
"""A hint for colour. The words must say the same without it."""


class _Block(Struct, frozen=True, tag=str.lower):
    pass


class Line(_Block, frozen=True):
    """A short paragraph."""

    text: str
    tone: Tone = "plain"


class Formula(_Block, frozen=True):
    """`name = working = result`, where the working is arithmetic on numbers alone."""

    name: str
    working: str
    result: str

    @property
    def text(self) -> str:
        return f"{self.name} = {self.working} = {self.result}"


class Link(Struct, frozen=True):
    text: str
    url: str | None = None


class Finding(_Block, frozen=True):
    """One kind of trouble: who has it and why, and what to do."""

    rank: int
    title: str
    tone: Tone
    reasons: list[str]
    next_step: str
    command: str | None = None
    """One that tells more, ready for a shell."""
    evidence: tuple[Link, ...] = ()


class Cell(Struct, frozen=True):
    text: str
    tone: Tone = "plain"


class Heading(Struct, frozen=True):
    text: str
    align: Literal["left", "right"]


class Table(_Block, frozen=True):
    """The first column names the rows."""

    headings: list[Heading]
    rows: list[list[Cell]]

    @classmethod
    def of(cls, headings: list[str], rows: list[list[Cell | str]]) -> Table:
        """A heading that starts with `>` is of figures, which are aligned to the right."""
        return cls(
            [Heading(h.removeprefix(">"), "right" if h[:1] == ">" else "left") for h in headings],
            [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows],
        )


class Section(_Block, frozen=True):
    """A whole document is one of these."""

    title: str
    blocks: list[Block]


Block = Line | Formula | Finding | Table | Section
