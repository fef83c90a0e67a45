"""Settings of the readers."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    pass
