"""The weights, thresholds and caps of ecosystem fitness and harness maturity."""

from dataclasses import dataclass

from fleetpulse.schemas.settings.limits import Count, Percent, Positive, Share, Weight


@dataclass(frozen=True, kw_only=True)
class EcosystemSettings:
    # The dimensions
    efs_coverage_weight: Weight = 0.25
    efs_coherence_weight: Weight = 0.20
    efs_activity_weight: Weight = 0.20
    efs_quality_weight: Weight = 0.20
    efs_adaptability_weight: Weight = 0.15

    # Their parts
    efs_chains_weight: Weight = 0.6
    efs_handoffs_weight: Weight = 0.4
    efs_invoked_weight: Weight = 0.4
    efs_target_weight: Weight = 0.3
    efs_journals_weight: Weight = 0.3
    efs_uqs_weight: Weight = 0.4
    efs_feedback_weight: Weight = 0.3
    efs_health_weight: Weight = 0.3
    efs_affinity_weight: Weight = 0.3
    efs_response_weight: Weight = 0.4
    efs_gaps_weight: Weight = 0.3

    efs_independent_cap: Percent = 60
    efs_gate_cap: Percent = 40
    efs_default_health: Percent = 50
    efs_uqs_margin: Share = 0.05
    efs_uqs_improving: Percent = 100
    efs_uqs_stable: Percent = 60
    efs_uqs_declining: Percent = 20
    efs_fade_days: Positive = 30

    # Labels and events
    efs_min_evidence: Share = 0.6
    efs_grade_s: Percent = 95
    efs_grade_a: Percent = 85
    efs_grade_b: Percent = 70
    efs_grade_c: Percent = 55
    efs_grade_d: Percent = 40
    efs_trend_points: Positive = 5
    efs_drop_points: Positive = 10

    # Caps, for each tenant
    max_task_types: Count = 1000
    max_families: Count = 1000
    max_open_findings: Count = 1000
    max_open_gaps: Count = 1000
