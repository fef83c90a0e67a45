"""The thresholds of ecosystem fitness and harness maturity."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class EcosystemSettings:
    pass
