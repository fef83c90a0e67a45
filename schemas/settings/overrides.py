"""`[[overrides]]`: tables that give some tenants or agents scoring settings of their own."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from sys import maxunicode
from typing import Any

Override = Mapping[str, Any]
"""`tenant` and `agent` are patterns, as in a shell. Every other key is a setting."""

MAX_OVERRIDES = 200
PATTERNS = ("tenant", "agent")
NEVER_OVERRIDDEN = ("max_tenants", "overrides")
# The starts of the settings that are applied to a tenant as a whole.
_OF_A_TENANT = (
    *("efs_", "lifecycle_", "outage_", "tool_", "rs_usage_quantile"),
    *("rs_usage_30d", "rs_usage_60d", "rs_usage_90d", "swarm_days"),
    *("max_agents", "max_lifecycle_history", "max_tenant_tools", "max_task_types"),
    *("max_families", "max_open_findings", "max_open_gaps"),
)
_PIECE = re.compile(r"\[!?+\]?+[^\]]*\]|.", re.DOTALL)
"""Of a pattern: a star, or what matches one character."""


def matches(override: Override, tenant: str, agent: str | None) -> bool:
    """One with no `agent` is for the tenant itself, and for all its agents."""
    if "agent" in override and (agent is None or not fnmatchcase(agent, override["agent"])):
        return False
    return fnmatchcase(tenant, override.get("tenant", "*"))


def values_in(overrides: Iterable[Override], tenant: str, setting: str) -> list[Any]:
    """All that they may give the tenant, or any of its agents."""
    given = (each for each in overrides if setting in each)
    return [each[setting] for each in given if fnmatchcase(tenant, each.get("tenant", "*"))]


def values_of(override: Override) -> dict[str, Any]:
    return {name: value for name, value in override.items() if name not in PATTERNS}


def is_of_a_tenant(setting: str) -> bool:
    return setting.startswith(_OF_A_TENANT)


def covers(wide: Override, narrow: Override) -> bool:
    """Whether `wide` surely matches all that `narrow` does."""
    if "agent" in wide and "agent" not in narrow:
        return False
    return all(_covers(wide.get(key, "*"), narrow.get(key, "*")) for key in PATTERNS)


def may_overlap(one: Override, other: Override) -> bool:
    return all(_may_overlap(one.get(key, "*"), other.get(key, "*")) for key in PATTERNS)


@lru_cache(maxsize=2**16)
def _covers(wide: str, narrow: str) -> bool:
    if _is_plain(narrow):
        return fnmatchcase(narrow, wide)
    # Only a star is sure to match whatever a wildcard does. No name holds a NUL.
    masked = "".join(each if _is_plain(each) else "\0" for each in _pieces(narrow))
    return wide == narrow or (_is_plain(wide.replace("*", "")) and fnmatchcase(masked, wide))


def _may_overlap(one: str, other: str) -> bool:
    """By what they ask of a name's ends, up to a star."""
    if _is_plain(one) or _is_plain(other):
        return fnmatchcase(*((one, other) if _is_plain(one) else (other, one)))
    a, b = _pieces(one), _pieces(other)
    if "*" not in a + b and len(a) != len(b):
        return False
    return _may_start_alike(a, b) and _may_start_alike(a[::-1], b[::-1])


def _may_start_alike(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    for a, b in zip(one, other, strict=False):
        if "*" in (a, b):
            break
        if a == b:
            continue
        # If two sets share a character, one of them is at the edge of a range, or next to it.
        edges = {chr(min(max(ord(c) + step, 0), maxunicode)) for c in a + b for step in (-1, 0, 1)}
        if not any(fnmatchcase(c, a) and fnmatchcase(c, b) for c in edges):
            return False
    return True


@lru_cache(maxsize=len(PATTERNS) * MAX_OVERRIDES)
def _pieces(pattern: str) -> tuple[str, ...]:
    return tuple(_PIECE.findall(pattern))


def _is_plain(pattern: str) -> bool:
    return len(_pieces(pattern)) == len(pattern) and "*" not in pattern and "?" not in pattern
