"""The thresholds, weights and caps of the scoring models."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Self

from msgspec import Meta

from fleetpulse.schemas.rules import MAX_AHEAD_MS
from fleetpulse.schemas.settings.behaviour import BehaviourSettings
from fleetpulse.schemas.settings.ecosystem import EcosystemSettings
from fleetpulse.schemas.settings.incidents import IncidentSettings
from fleetpulse.schemas.settings.limits import (
    Count,
    Percent,
    Positive,
    Seconds,
    Share,
    Weight,
    WindowDays,
)
from fleetpulse.schemas.settings.overrides import Override, matches, values_of
from fleetpulse.schemas.settings.warning import WarningSettings
from fleetpulse.schemas.times import SECOND_MS

ORDERED = (
    ("w_low", "w_recovered"),
    ("rs_declining", "rs_dormant", "rs_stable", "rs_active"),
    ("efs_grade_d", "efs_grade_c", "efs_grade_b", "efs_grade_a", "efs_grade_s"),
    ("lifecycle_floor", "lifecycle_confirm"),
    ("lifecycle_high", "lifecycle_very_high"),
)
"""In each row, none may be above the next."""
_REMEMBERED_NAMES = 2**15


@dataclass(frozen=True, kw_only=True)
class ScoringSettings(WarningSettings, IncidentSettings, BehaviourSettings, EcosystemSettings):
    # Dormancy
    silence_seconds: Seconds = 1800
    grace_seconds: Seconds = 60
    import_grace_seconds: Seconds = 900
    import_age_seconds: Seconds = 3600

    forget_after_days: Annotated[float, Meta(ge=0, le=36_500)] = 0

    # Repeats
    id_retry_seconds: Seconds = 300

    # W-score
    w_low: Share = 0.5
    w_recovered: Share = 0.55
    w_governance_seconds: Positive = 7 * 86_400
    w_lapse_seconds: Positive = 30 * 86_400
    w_half_life_actions: Positive = 20
    w_channel_min_actions: Count = 5
    w_min_actions: Count = 10
    w_yellow: Share = 0.7
    w_reshape: Share = 0.4
    w_partial: Share = 0.5
    w_iteration_factor: Share = 0.8
    w_p0_factor: Share = 0.5
    w_memory_rules: Count = 6
    w_flagged_factor: Share = 0.5
    w_max_compounding: Annotated[int, Meta(ge=1, le=100)] = 3

    # Calibration
    repeat_blocker_blocks: Count = 2
    repeat_blocker_days: WindowDays = 7

    # Relevance
    rs_usage_weight: Weight = 0.40
    rs_affinity_weight: Weight = 0.25
    rs_feedback_weight: Weight = 0.20
    rs_freshness_weight: Weight = 0.15
    rs_usage_30d_weight: Weight = 0.5
    rs_usage_60d_weight: Weight = 0.3
    rs_usage_90d_weight: Weight = 0.2
    rs_usage_quantile: Share = 0.75
    rs_phase_weight: Weight = 0.6
    rs_type_weight: Weight = 0.4
    rs_phase_supporting: Share = 0.6
    rs_phase_other: Share = 0.3
    rs_type_medium: Share = 0.5
    rs_type_low: Share = 0.1
    rs_negative_factor: Weight = 1.5
    rs_default_feedback: Percent = 50
    rs_freshness_per_day: Percent = 1.5
    rs_active: Percent = 80
    rs_stable: Percent = 60
    rs_dormant: Percent = 40
    rs_declining: Percent = 20
    rs_unused_days: WindowDays = 30

    # Lifecycle
    lifecycle_signal_weight: Share = 0.125
    lifecycle_genesis_weight: Share = 0.15
    lifecycle_confirm: Share = 0.60
    lifecycle_floor: Share = 0.25
    lifecycle_high: Share = 0.75
    lifecycle_very_high: Share = 0.90

    # Caps
    max_tenants: Count = 10_000
    max_agents: Count = 100_000
    max_lifecycle_history: Count = 100
    max_dispatch_ids: Count = 1_000_000
    max_burst_ids: Count = 1_000_000

    overrides: tuple[Override, ...] = ()

    def of(self, tenant: str, agent: str | None = None) -> Self:
        """The settings of one tenant or agent. Of the overrides that match, the last one wins."""
        if not self.overrides:
            return self
        by_name, by_matches = self._resolved
        if (found := by_name.get((tenant, agent))) is None:
            key = tuple(n for n, each in enumerate(self.overrides) if matches(each, tenant, agent))
            if key not in by_matches:
                by_matches[key] = self.with_overrides(*(self.overrides[n] for n in key))
            if len(by_name) >= _REMEMBERED_NAMES:
                by_name.clear()
            found = by_name[tenant, agent] = by_matches[key]
        return found

    def with_overrides(self, *overrides: Override) -> Self:
        values = {name: value for each in overrides for name, value in values_of(each).items()}
        return replace(self, **values, overrides=())

    def overridden(self, tenant: str, agent: str | None = None) -> dict[str, object]:
        """Those of its settings that an override gives."""
        held = (each for each in self.overrides if matches(each, tenant, agent))
        return {name: value for each in held for name, value in values_of(each).items()}

    @cached_property
    def _resolved(self) -> tuple[dict[tuple[str, str | None], Self], dict[tuple[int, ...], Self]]:
        return {}, {}

    @cached_property
    def w_decay(self) -> float:
        """What each action leaves of the weight of those before it."""
        return float(0.5 ** (1 / self.w_half_life_actions))

    @cached_property
    def history_ms(self) -> int:
        """An action this far behind another is an import, even if that other is stamped ahead."""
        return round(self.import_age_seconds * SECOND_MS) + MAX_AHEAD_MS

    def changed_scoring(self) -> dict[str, object]:
        """The scoring settings that differ from their defaults."""
        ours = {each.name: getattr(self, each.name) for each in fields(ScoringSettings)}
        return {name: v for name, v in ours.items() if v != getattr(ScoringSettings, name)}

    def check_scoring(self) -> None:
        """Raise ValueError for settings that are each possible, but not together."""
        for names in ORDERED:
            for lower, upper in pairwise(names):
                if getattr(self, lower) > getattr(self, upper):
                    raise ValueError(
                        f"{lower} ({getattr(self, lower):g}) must not be above "
                        f"{upper} ({getattr(self, upper):g})"
                    )
