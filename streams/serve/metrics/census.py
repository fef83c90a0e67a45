"""A partition's agents by tenant, those past `max_exported_agents` too.

An agent is counted again only when it has changed, so a scrape does not grow with the fleet.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from weakref import WeakKeyDictionary

from fleetpulse.streams.serve.metrics.text import PREFIX, header, labels_of
from fleetpulse.streams.stages.agent_table import Agent
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.live_agent import Name

_COUNTS = {
    "partition_agents": "The tenant's agents in this partition that are not retired.",
    "partition_armed_agents": "Those that are armed.",
    "partition_dormant_agents": "Those that are dormant.",
}
_AT_ONCE = 500
_READER = "metrics"

# Silence comes after other urgent concerns, since mass dormancy needs no agent's own series.
URGENT, SILENT, TROUBLED = RANKS = range(3)

_ARMED, _DORMANT, _FLAG_BITS = 1, 2, 2


class Census:
    """It holds nothing of its partition but names, so that it keeps no state alive."""

    def __init__(self, number: int, part: AgentPartition) -> None:
        self.serving: dict[Name, int] = {}
        """Those that are not retired: each one's flags, and above those its last event's time."""
        self.unranked: dict[Name, int] = {}
        """Changed since they were ranked, with the time of an event that came of the change."""
        self.troubled: dict[Name, int] = {}
        """The rank of each that is not well. While it is unranked, that is a guess."""
        self.exported: list[Name] = []
        self._number, self._day = number, part.view.today
        self._tenants: dict[str, list[int]] = {}
        self._text: list[bytes] | None = None
        self._changed = part.changes[_READER] = dict.fromkeys(part.agents)

    def update(self, part: AgentPartition) -> Iterator[None]:
        """Take in all that has changed by now. It yields every few milliseconds."""
        changed = self._changed
        if self._day != part.view.today:
            self._day = part.view.today
            self.unranked = dict.fromkeys(self.serving, 0) | self.unranked
        for _ in range(0, len(changed), _AT_ONCE):
            for name in list(islice(changed, _AT_ONCE)):
                del changed[name]
                agent = part.agents.get(name)
                if agent is None or agent.liveness.retired:
                    self._remove(name)
                else:
                    self._take(agent, part)
            yield

    def text(self) -> list[bytes]:
        """For each of the counts."""
        if self._text is None:
            start = f'{{partition="{self._number}",'
            rows = [(labels_of(name), count) for name, count in self._tenants.items()]
            self._text = [
                "".join([f"{PREFIX}{name}{start}{of}}} {n[place]}.0\n" for of, n in rows]).encode()
                for place, name in enumerate(_COUNTS)
            ]
        return self._text

    def _take(self, agent: Agent, part: AgentPartition) -> None:
        name, liveness, event = agent.name, agent.liveness, agent.last_event
        flags = 0
        if liveness.armed or liveness.in_run or liveness.dormancy:
            flags = _ARMED * liveness.expected(part.view.settings.of(*name))
            flags |= _DORMANT * (liveness.dormancy is not None)
        before = self.serving.get(name)
        self.serving[name] = event << _FLAG_BITS | flags
        if before is None or (before ^ flags) & (_ARMED | _DORMANT):
            self._count(name[0], flags, +1)
            if before is not None:
                self._count(name[0], before, -1)
        if news := event != (before or 0) >> _FLAG_BITS:
            self.unranked[name] = event
        else:
            self.unranked.setdefault(name, 0)
        if news or liveness.dormancy:
            self.troubled.setdefault(name, SILENT if liveness.dormancy else TROUBLED)

    def _remove(self, name: Name) -> None:
        if (before := self.serving.pop(name, None)) is not None:
            self._count(name[0], before, -1)
            self.unranked.pop(name, None)
            self.troubled.pop(name, None)

    def _count(self, tenant: str, flags: int, sign: int) -> None:
        count, self._text = self._tenants.setdefault(tenant, [0, 0, 0]), None
        for place, counts in enumerate((True, flags & _ARMED, flags & _DORMANT)):
            count[place] += sign * bool(counts)
        if not count[0]:
            del self._tenants[tenant]


Counted = Mapping[AgentPartition, Census]

_taken: WeakKeyDictionary[AgentPartition, Census] = WeakKeyDictionary()


def censuses(parts: Mapping[int, AgentPartition]) -> Counted:
    """They are up to date only after `updates`."""
    for number, part in parts.items():
        if part not in _taken:
            _taken[part] = Census(number, part)
    return {part: _taken[part] for part in parts.values()}


def piled_up(part: AgentPartition) -> bool:
    """The scrapes have stopped, and names have been forgotten since."""
    return len(part.changes.get(_READER, ())) > len(part.agents)


def updates(counted: Counted) -> Iterator[None]:
    for part, census in counted.items():
        yield from census.update(part)


def count_text(counted: Counted) -> Iterator[bytes]:
    for place, family in enumerate(_COUNTS.items()):
        yield header(*family)
        yield from (census.text()[place] for census in counted.values())
