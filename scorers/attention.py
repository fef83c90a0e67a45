"""The one list of what needs attention in a fleet, which `report` and the API both show.

Cases are grouped by concern and ordered by their keys, so only those shown need a card.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zlib import crc32

from msgspec import Struct

from fleetpulse.scorers.catalog import CONCERN_NAMED
from fleetpulse.scorers.concerns import OpenConcern
from fleetpulse.scorers.declaration import Case, Concern

Who = tuple[str, str | None]
"""A tenant and one of its agents, or None for the tenant itself."""
OpenConcerns = dict[Who, list[OpenConcern]]
IsMuted = Callable[[str, str | None, str], bool]
"""Of a tenant, its agent or None, and a concern's name."""

_SORTED_AT_ONCE = 2000


class CaseKey(Struct, array_like=True, frozen=True, gc=False):
    """All that the list needs to place one case."""

    concern: str
    severity: float
    reason_hash: int
    number: int
    """Among its subject's cases of this concern, as when two tools fail."""


class Entry(NamedTuple):
    """Sorts as the list does: unmuted first, a tenant's own before its agents', the worst first."""

    muted: bool
    of_agent: bool
    rank: float
    tenant: str
    agent: str | None
    number: int


@dataclass
class Group:
    total: int = 0
    muted: int = 0
    entries: list[Entry] = field(default_factory=list)


def case_keys(found: Sequence[OpenConcern]) -> tuple[CaseKey, ...]:
    keys: list[CaseKey] = []
    for concern, case, _ in found:
        number = sum(key.concern == concern.name for key in keys)
        reason_hash = crc32(case.reason.encode(errors="replace"))
        keys.append(CaseKey(concern.name, case.severity, reason_hash, number))
    return tuple(keys)


def case_of(found: OpenConcerns, concern: str, entry: Entry) -> Case | None:
    """None if it has closed since its key was made."""
    held = found.get((entry.tenant, entry.agent), ())
    cases = [each.case for each in held if each.concern.name == concern]
    return cases[entry.number] if entry.number < len(cases) else None


class Attention:
    def __init__(
        self,
        tenants: Mapping[str, Sequence[CaseKey]],
        keep: int | None = None,
        is_muted: IsMuted | None = None,
    ) -> None:
        """Starts from the tenants' own cases. Each group holds on to its first `keep` entries."""
        self._keep, self._is_muted = keep, is_muted
        self._groups: defaultdict[str, Group] = defaultdict(Group)
        self._own = {tenant: keys for tenant, keys in tenants.items() if keys}

    def add(self, tenant: str, agent: str, keys: Sequence[CaseKey]) -> None:
        for key in keys:
            self._enter(tenant, agent, key)
            # A tenant's figure that comes from one agent alone would only repeat that agent's.
            for own in self._own.get(tenant, ()):
                if own.reason_hash == key.reason_hash and own.concern == key.concern:
                    self._own[tenant] = [each for each in self._own[tenant] if each is not own]

    def groups(self) -> Iterator[tuple[Concern[Any, Any], Group]]:
        """The most urgent first. Call it once every agent has been added."""
        while self._own:
            tenant, keys = self._own.popitem()
            for key in keys:
                self._enter(tenant, None, key)
        for name, concern in CONCERN_NAMED.items():
            if group := self._groups.get(name):
                self._sort(group)
                yield concern, group

    def _enter(self, tenant: str, agent: str | None, key: CaseKey) -> None:
        group = self._groups[key.concern]
        muted = self._is_muted is not None and self._is_muted(tenant, agent, key.concern)
        group.total += 1
        group.muted += muted
        entry = Entry(muted, agent is not None, -key.severity, tenant, agent, key.number)
        group.entries.append(entry)
        if self._keep is not None and not group.total % _SORTED_AT_ONCE:
            self._sort(group)  # as it goes, so that no one sort holds a worker up

    def _sort(self, group: Group) -> None:
        group.entries.sort()
        group.entries = group.entries[: self._keep]
