"""The thresholds of the detectors behind `agent.failing`, `tool.failing` and `tokens.rose`."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

Odds = Annotated[float, Meta(ge=10, le=1e10)]
Failures = Annotated[int, Meta(ge=2, le=50)]
"""No more than a detector's window always holds."""
Settling = Annotated[int, Meta(ge=100)]
"""Fewer observations could not tell a moderate level from a severe one."""


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    failing_threshold: Odds = 1500
    failing_streak_runs: Failures = 5
    failing_settle_runs: Settling = 300

    tool_threshold: Odds = 3000
    tool_min_failures: Failures = 8
    tool_settle_calls: Settling = 500

    tokens_threshold: Odds = 1200
    tokens_min_rise: Annotated[float, Meta(ge=1.2, le=100)] = 1.5
    tokens_settle_runs: Settling = 200
