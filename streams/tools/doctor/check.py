"""What one check found."""

from typing import Literal, NamedTuple

from msgspec import Struct

Status = Literal["ok", "warning", "failed", "skipped"]

TIMEOUT_SECONDS = 2
"""How long a server gets to answer."""


class Check(Struct, frozen=True):
    name: str
    status: Status
    found: str
    advice: str | None = None
    """What to do. Every warning and failure has some."""


class Skew(NamedTuple):
    """Another clock, set against this machine's."""

    whose: str
    ahead_seconds: float


def skipped(why: str, *names: str) -> list[Check]:
    return [Check(name, "skipped", why) for name in names]
