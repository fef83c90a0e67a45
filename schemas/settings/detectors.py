"""The thresholds of the detectors behind `agent.failing`, `tool.failing` and `tokens.rose`."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from fleetpulse.schemas.settings.limits import Count

Odds = Annotated[float, Meta(ge=100, le=1e10)]


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    failing_threshold: Odds = 10_000
    failing_settle_runs: Count = 300
    tool_threshold: Odds = 10_000
    tool_settle_calls: Count = 500
    tokens_threshold: Odds = 10_000
    tokens_min_rise: Annotated[float, Meta(ge=1.1, le=100)] = 1.5
    tokens_settle_runs: Count = 200
