"""Both stages on one partition, with no broker: real processors, tables and stored bytes."""

from dataclasses import dataclass

from fleetpulse.schemas.encoding import decode_dead_letter, decode_transition, encode_action
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.interface import Clock, Headers, Outbox, Recovered
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.cards import agent_cards, tenant_cards
from fleetpulse.streams.stages.common import Counters, Shared
from fleetpulse.streams.stages.tenants import TenantPartition


@dataclass
class Record:
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers = ()


class Driver:
    """`tables` holds what the two changelogs would, once `checkpoint` has been called."""

    def __init__(self, settings, now, tables=None, offsets=(0, 0)):
        self.shared, self.now = Shared(settings, 1, Counters()), now
        self.tables = tables or ({}, {})
        self.offsets = list(offsets)
        self.outputs = []
        self._codecs = (EntryCodec("agents"), EntryCodec("tenants"))
        self._outboxes = (Outbox(), Outbox())
        self.agents, self.tenants = (
            stage(self.shared, Recovered(0, codec.join(table), 0, now, outbox, codec.older))
            for stage, codec, table, outbox in zip(
                (AgentPartition, TenantPartition),
                self._codecs,
                self.tables,
                self._outboxes,
                strict=True,
            )
        )

    def send(self, actions):
        self.agents.apply(self._records(0, map(encode_action, actions)), self.now)
        self._pass_on()

    def move_to(self, now):
        self.now = now
        self.agents.tick(Clock(now, now, 0), now)
        self._pass_on()
        self.tenants.tick(Clock(now, now, 0), now)
        self._pass_on()

    def checkpoint(self):
        for codec, table, outbox in zip(self._codecs, self.tables, self._outboxes, strict=True):
            for unit in outbox.changed | outbox.urgent:
                for key, value in (c for entry in unit.entries() for c in codec.split(*entry)):
                    table.pop(key, None) if value is None else table.update({key: value})
            outbox.changed.clear()
            outbox.urgent.clear()

    def restarted(self):
        self.checkpoint()
        return Driver(self.shared.settings, self.now, self.tables, self.offsets)

    def cards(self):
        """The `tenants` object of the scorecard."""
        held = {each.tenant: each for each in tenant_cards([self.tenants])}
        cards = {name: {**each.card, "agents": {}} for name, each in held.items()}
        for name, agent, card in agent_cards([self.agents]):
            cards[name]["agents"][agent] = {**card, "relevance": held[name].relevance.get(agent)}
        return cards

    def transitions(self, *types):
        topics = (self.shared.topics.transitions, self.shared.topics.dormancy)
        found = [decode_transition(each.value) for each in self.outputs if each.topic in topics]
        return [each for each in found if not types or each.type in types]

    def dead_letters(self):
        topic = self.shared.topics.dead_letters
        return [decode_dead_letter(each.value) for each in self.outputs if each.topic == topic]

    def _pass_on(self):
        self.agents.report()
        outputs, feed = self._outboxes[0].outputs, self.shared.topics.tenant_feed
        values = [each.value for each in outputs if each.topic == feed]
        self.tenants.apply(self._records(1, values), self.now)
        for outbox in self._outboxes:
            self.outputs += outbox.outputs
            outbox.outputs.clear()

    def _records(self, stage, values):
        start = self.offsets[stage]
        records = [Record(start + n, self.now, None, value) for n, value in enumerate(values)]
        self.offsets[stage] += len(records)
        return records
