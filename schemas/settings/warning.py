"""The thresholds of the early warning."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from fleetpulse.schemas.settings.limits import Count


@dataclass(frozen=True, kw_only=True)
class WarningSettings:
    w_warning_threshold: Annotated[float, Meta(ge=100, le=1e10)] = 10_000
    w_warning_ceiling: Annotated[float, Meta(ge=0.5, le=0.999)] = 0.98
    w_warning_memory_actions: Annotated[int, Meta(ge=100)] = 2000
    w_warning_settle_actions: Count = 500
