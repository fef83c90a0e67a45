"""The thresholds of the early warning."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class WarningSettings:
    pass
