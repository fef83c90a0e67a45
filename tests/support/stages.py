"""The agent and tenant stages, with no broker: real processors, tables and stored bytes."""

from contextlib import suppress
from dataclasses import dataclass

from fleetpulse.schemas.encoding import decode_dead_letter, decode_transition, encode_action
from fleetpulse.scorers.agent import agent_card
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.interface import (
    Headers,
    Outbox,
    Restored,
    RetryLater,
    Uptime,
    Watermarks,
)
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.base import Sinks
from fleetpulse.streams.stages.context import Counters, StageContext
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
        self.context, self.now = StageContext(settings, 1, Counters()), now
        self.sinks = Sinks(*(getattr(Topics(settings.prefix), name) for name in Sinks._fields))
        self.tables = tables or ({}, {})
        self.offsets = list(offsets)
        self.outputs, self.uptime = [], Uptime()
        self._codecs = (EntryCodec("agents"), EntryCodec("tenants"))
        self._outboxes = (Outbox(), Outbox())
        self.agents, self.tenants = (
            stage(
                self.context,
                self.sinks,
                Restored(0, codec.join(dict(table)), {}, 0, now, outbox, self.uptime),
            )
            for stage, codec, table, outbox in zip(
                (AgentPartition, TenantPartition),
                self._codecs,
                self.tables,
                self._outboxes,
                strict=True,
            )
        )

    def send(self, actions, headers=()):
        self.agents.apply(self.records(actions, headers), self.now, self.now)
        self._pass_on()

    def records(self, actions, headers=()):
        return self._records(0, map(encode_action, actions), headers)

    def forget(self, request):
        records = self._records(0, [None], request.headers)
        while True:
            with suppress(RetryLater):
                self.agents.apply(records, self.now, self.now)
                break
        self._pass_on()

    def move_to(self, now):
        self.now = now
        self.agents.on_watermark(Watermarks(now, now, now, 0), now)
        self._pass_on()
        while self.agents.resume(now) or self.agents.tidy(now):
            self._pass_on()
        self.tenants.on_watermark(Watermarks(now, now, now, 0), now)
        self._pass_on()

    def settle(self):
        """Let both stages release what they hold back to put in order."""
        for _ in range(2):
            self.move_to(self.now + 7000)

    def checkpoint(self):
        for codec, table, outbox in zip(self._codecs, self.tables, self._outboxes, strict=True):
            entries = [(key, None) for key in outbox.deleted]
            entries += [entry for live in outbox.dirty | outbox.urgent for entry in live.entries()]
            for key, value in (chunk for entry in entries for chunk in codec.split(*entry)):
                table.pop(key, None) if value is None else table.update({key: value})
            outbox.deleted.clear()
            outbox.dirty.clear()
            outbox.urgent.clear()

    def restarted(self):
        self.checkpoint()
        return Driver(self.context.settings, self.now, self.tables, self.offsets)

    def cards(self):
        """The `tenants` object of the scorecard."""
        cards, relevance, view = {}, {}, self.tenants.view
        for name, live in self.tenants.tenants.items():
            cards[name] = {**live.tenant.card(view), "agents": {}}
            relevance[name] = live.tenant.relevance_cards(view)
        for (name, agent), live in self.agents.agents.items():
            card = agent_card(live.state, self.agents.view, relevance[name].get(agent))
            cards[name]["agents"][agent] = card
        return cards

    def transitions(self, *types):
        topics = (self.sinks.transitions, self.sinks.dormancy)
        found = [decode_transition(each.value) for each in self.outputs if each.topic in topics]
        return [each for each in found if not types or each.type in types]

    def dead_letters(self):
        topic = self.sinks.dead_letters
        return [decode_dead_letter(each.value) for each in self.outputs if each.topic == topic]

    def _pass_on(self):
        sum(self.agents.flush())
        outputs, feed = self._outboxes[0].outputs, self.sinks.tenant_feed
        values = [each.value for each in outputs if each.topic == feed]
        self.tenants.apply(self._records(1, values), self.now, self.now)
        for outbox in self._outboxes:
            self.outputs += outbox.outputs
            outbox.outputs.clear()

    def _records(self, stage, values, headers=()):
        start = self.offsets[stage]
        records = [Record(start + n, self.now, None, v, headers) for n, v in enumerate(values)]
        self.offsets[stage] += len(records)
        return records
