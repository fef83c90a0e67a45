"""What one partition of the agent stage tells the tenant stage, and what it has yet to tell.

That is stored too, so that a restore sends only the summaries that are missing.
"""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from itertools import chain, groupby
from operator import itemgetter

from msgspec import Struct, json, msgpack

from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.incidents.reports import Report
from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant.summary import summarise
from fleetpulse.streams.engine.interface import Entry, Outbox, Output
from fleetpulse.streams.stages import feed, layout
from fleetpulse.streams.stages.agent_table import AGENTS_AT_ONCE, AgentTable
from fleetpulse.streams.stages.base import partition_of
from fleetpulse.streams.stages.live_agent import LiveAgent, Name
from fleetpulse.streams.stages.packed_agent import PackedAgent

KIND = "flushed"


class Flushed(Struct, eq=False):
    """Changes are counted in rounds, and each agent is stored with that of its last."""

    round: int
    """The summaries of every earlier round are in the tenant feed."""
    settings: bytes
    """A digest. With other settings, every summary and deadline may be another."""

    @classmethod
    def restore(cls, entries: dict[bytes, bytes], settings: Settings) -> "Flushed":
        changed = json.encode(settings.changed_scoring(), order="sorted")
        digest = blake2b(changed, digest_size=8).digest()
        if value := entries.pop(layout.key(KIND), None):
            with layout.reading(KIND):
                stored = msgpack.decode(value[1:], type=cls)
            if stored.settings == digest:
                return stored
        return cls(0, digest)

    def entries(self) -> list[Entry]:
        return [(layout.key(KIND), msgpack.encode(self))]


class Feeder:
    def __init__(self, flushed: Flushed, outbox: Outbox, topic: str, partitions: int) -> None:
        self.round = flushed.round
        self.unflushed: dict[Name, None] = {}
        """In order, so that a restore frees its entries as they lie and leaves few gaps."""
        self._flushed, self._outbox = flushed, outbox
        self._topic, self._partitions = topic, partitions

    def restore(self, name: Name, round: int) -> None:
        if round >= self._flushed.round:  # The last owner stopped with its summary unsent.
            self.unflushed[name] = None
            self.round = max(self.round, round)
            if not self._flushed.round:  # before any agent is stored with these settings
                self._outbox.urgent.add(self._flushed)

    def flush(self, table: AgentTable, view: View) -> Iterator[int]:
        by_tenant: defaultdict[str, list[Name]] = defaultdict(list)
        for name in self.unflushed:
            by_tenant[name[0]].append(name)
        names, self.unflushed = [*chain(*by_tenant.values())], {}
        if not names:
            return
        self.round = after = self.round + 1
        for start in range(0, len(names), AGENTS_AT_ONCE):
            some = [name for name in names[start : start + AGENTS_AT_ONCE] if name in table.agents]
            packed = [name for name in some if type(table.agents[name]) is PackedAgent]
            for tenant, group in groupby(some, itemgetter(0)):
                self.tell(tenant, [table.live(name) for name in group], view)
            for name in packed:
                table.pack(table.live(name))
            yield len(some)
        self._flushed.round = after
        self._outbox.urgent.add(self._flushed)

    def tell(self, tenant: str, agents: list[LiveAgent], view: View) -> None:
        imported = [agent.arrived for agent in agents if agent.importing()]
        summaries = (feed.Versioned(a.offset, summarise(a.state, view)) for a in agents)
        for value in feed.pack(tenant, max(imported, default=0), summaries):
            self.send(tenant, value)
        # A replay sends some again, under the same numbers. The tenant drops those.
        reports: list[Report] = []
        for agent in agents:
            if agent.state.reports.size:
                reports += agent.state.reports.take(agent.state.agent)
        if reports:
            arrived, indirect = max(a.arrived for a in agents), any(a.repartitioned for a in agents)
            for value in feed.pack_reports(feed.Reports(tenant, arrived, reports, indirect)):
                self.send(tenant, value)

    def send(self, tenant: str, value: bytes) -> None:
        key, number = routing_key(tenant, None), partition_of(tenant, None, self._partitions)
        self._outbox.outputs.append(Output(self._topic, key, value, number))
