"""`[[overrides]]`: tables that give some tenants or agents scoring settings of their own."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

Override = Mapping[str, Any]
"""`tenant` and `agent` are patterns, as in a shell. Every other key is a setting."""

MAX_OVERRIDES = 200
PATTERNS = ("tenant", "agent")
NEVER_OVERRIDDEN = ("max_tenants", "overrides")
# The starts of the settings that are applied to a tenant as a whole.
_OF_A_TENANT = (
    *("efs_", "lifecycle_", "outage_", "tool_", "rs_usage_quantile"),
    *("rs_usage_30d", "rs_usage_60d", "rs_usage_90d"),
    *("max_agents", "max_lifecycle_history", "max_tenant_tools", "max_task_types"),
    *("max_families", "max_open_findings", "max_open_gaps"),
)


def matches(override: Override, tenant: str, agent: str | None) -> bool:
    """One with no `agent` is for the tenant itself, and for all its agents."""
    if "agent" in override and (agent is None or not fnmatchcase(agent, override["agent"])):
        return False
    return fnmatchcase(tenant, override.get("tenant", "*"))


def values_of(override: Override) -> dict[str, Any]:
    return {name: value for name, value in override.items() if name not in PATTERNS}


def is_of_a_tenant(setting: str) -> bool:
    return setting.startswith(_OF_A_TENANT)


def covers(wide: Override, narrow: Override) -> bool:
    """Whether `wide` surely matches all that `narrow` does."""
    return wide is narrow or matches(wide, narrow.get("tenant", "*"), narrow.get("agent"))


def may_overlap(one: Override, other: Override) -> bool:
    return all(_may_overlap(one.get(key, "*"), other.get(key, "*")) for key in PATTERNS)


def _may_overlap(one: str, other: str) -> bool:
    """By the plain text at their ends."""
    if one == _start(one) or other == _start(other):
        return fnmatchcase(one, other) or fnmatchcase(other, one)
    ends = ((_start(one), _start(other)), (_start(one[::-1]), _start(other[::-1])))
    return all(a.startswith(b) or b.startswith(a) for a, b in ends)


def _start(pattern: str) -> str:
    return pattern[: next((n for n, c in enumerate(pattern) if c in "*?[]"), len(pattern))]
