"""The thresholds of SWARM, development or drift, and gain."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class BehaviourSettings:
    pass
