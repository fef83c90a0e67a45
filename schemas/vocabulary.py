"""The closed sets of words that actions may use."""

from typing import Literal, get_args

AgentStatus = Literal["working", "idle", "retired"]
Verdict = Literal["green", "yellow", "reshape", "blocked"]
ReceiptFault = Literal["orphan", "gap", "no_source"]
Outcome = Literal["clean", "blocked", "errored", "partial"]
ToolOutcome = Literal["ok", "error", "denied"]
ModelOutcome = Literal["ok", "error"]
Sentiment = Literal["positive", "neutral", "negative"]
Affinity = Literal["high", "medium", "low"]
Topology = Literal["single", "centralized", "hybrid", "decentralized", "independent"]
ChainFailure = Literal["specification", "coordination", "verification"]
Severity = Literal["p0", "p1", "p2", "p3"]
FindingStatus = Literal["pass", "partial", "fail"]
Phase = Literal[
    "genesis", "active_build", "stabilization", "production", "maintenance", "scaling", "sunset"
]
Dimension = Literal[
    "intent",
    "context",
    "recovery",
    "capability",
    "environment",
    "verification",
    "observability",
    "security",
    "orchestration",
    "governance",
]
Ceiling = Literal[
    "unaudited_writes",
    "unrehearsed_resume",
    "ungated_parallelism",
    "unchecked_self_improvement",
    "critical_violation",
]
ChangeReason = Literal[
    "engine", "ownership", "documentation", "flakiness", "authority", "incident", "vendor"
]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
PHASES: tuple[Phase, ...] = get_args(Phase)
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)

# fmt: off
PHASE_SIGNALS: dict[Phase, tuple[str, ...]] = {
    "genesis": (
        "few_files", "no_tests", "few_commits", "one_contributor",
        "no_ci", "minimal_docs", "one_branch", "young",
    ),
    "active_build": (
        "high_commit_rate", "mostly_features", "many_new_files", "feature_branches",
        "new_contributors", "tests_lag_features", "basic_ci", "frequent_merges",
    ),
    "stabilization": (
        "refactors_and_fixes", "tests_outpace_features", "reviews_rising", "lint_enforced",
        "docs_growing", "full_ci", "features_slowing", "regular_dependency_updates",
    ),
    "production": (
        "deploy_config", "monitoring", "hotfix_branches", "regular_releases",
        "ci_deploys", "security_scans", "staged_environments", "runbooks",
    ),
    "maintenance": (
        "low_commit_rate", "mostly_fixes", "mostly_dependency_updates", "rare_features",
        "contributors_flat", "old", "docs_stable", "ci_stable",
    ),
    "scaling": (
        "performance_changes", "infrastructure_added", "load_tests", "database_tuning",
        "monitoring_growing", "horizontal_scaling", "cost_tuning", "capacity_docs",
    ),
    "sunset": (
        "no_recent_commits", "deprecation_markers", "archived", "stale_dependencies",
        "end_of_life_docs", "ci_off", "no_active_contributors", "wontfix_rising",
    ),
}
# fmt: on
SIGNALS = frozenset(name for names in PHASE_SIGNALS.values() for name in names)
