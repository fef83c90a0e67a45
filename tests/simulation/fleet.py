"""Agents that work, fail and now and then do fall silent, each by its own sender and clock."""

import asyncio
from itertools import count

from faust.types import TP

from fleetpulse.schemas.actions import Dispatch, Heartbeat, Signals, Status, ToolCall
from fleetpulse.schemas.vocabulary import PHASE_SIGNALS, PHASES
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.kafka.forgetting import Forget
from tests.simulation.senders import Http, Keyed, Misplaced, Otlp, Unkeyed
from tests.support import spans
from tests.support.forgetting import Forgetting

_SKEWS_MS = (0, 0, 0, 700, -700, -60_000, 60_000, -480_000, 120_000)


class Agent:
    def __init__(self, name, tenant, sender):
        self.name, self.tenant, self.sender = name, tenant, sender
        self.alive = []
        """When it acted, by its own clock, whether or not that got through."""
        self._rng, self._ids = sender.world.rng, count()

    async def work(self, until):
        rng, loop = self._rng, self.sender.world.loop
        silence = self.sender.world.settings.silence_seconds
        while loop.now < until:
            self._act()
            await asyncio.sleep(0.6 + 1.4 * rng.random())
            if rng.random() < 0.03:
                await asyncio.sleep(silence * (1 + rng.random()))
        if rng.random() < 0.6:
            self._send(Status, state="idle")

    def _act(self):
        rng = self._rng
        draw = rng.random()
        if draw < 0.5:
            self._send(Heartbeat)
        elif draw < 0.8:
            self._send(Dispatch, outcome=rng.choice(("clean", "errored", "errored", "blocked")))
        else:
            self._send(ToolCall, tool="search", outcome=rng.choice(("ok", "error")))

    def _send(self, kind, **fields):
        named = self._rng.random() < 0.5
        who = {"tenant": self.tenant, "agent": self.name, "time": self.sender.now_ms()}
        action = kind(id=f"{self.name}-{next(self._ids)}" if named else None, **who, **fields)
        self.alive.append(action.time)
        for _ in range(2 if named and self._rng.random() < 0.1 else 1):
            self.sender.send(action)


class TracedAgent(Agent):
    def _act(self):
        end = (self.sender.now_ms() - spans.START_MS) / 1000
        status = {"code": 2} if self._rng.random() < 0.5 else {}
        ids = {"agent": self.name, "trace": next(self._ids) + 1}
        request = spans.as_json(
            spans.tool(2, 1, end - 0.3, end - 0.2, **ids),
            spans.run(1, end - 0.4, end, status=status, **ids),
        )
        settings = self.sender.world.settings
        self.sender.send(decode_spans(request, "json", settings, tenant=self.tenant).spans)

    def _send(self, kind, **fields):
        """Its runs end by themselves."""


class Operator:
    """Sends a tenant's own actions, and bad records."""

    def __init__(self, world):
        self.sender, self.bad = Keyed(world), []

    async def work(self, until):
        world, rng = self.sender.world, self.sender.world.rng
        while world.loop.now < until:
            await asyncio.sleep(8 * rng.random())
            signals = dict.fromkeys(PHASE_SIGNALS[rng.choice(PHASES)], 1.0)
            self.sender.send(Signals(time=self.sender.now_ms(), tenant="a", signals=signals))
            if world.broker.up:
                self.bad.append(b"bad record %d" % len(self.bad))
                tp = TP(world.topics.actions, rng.randrange(world.partitions))
                world.broker.append(tp, self.sender.now_ms(), None, self.bad[-1])


class Forgetter(Forgetting):
    def __init__(self, world):
        super().__init__(world.rng, calls=True)
        self._sender = Keyed(world)

    async def work(self, until):
        sender, world = self._sender, self._sender.world
        while world.loop.now < until:
            await asyncio.sleep(0.1 + 0.6 * world.rng.random())
            if not world.broker.up:
                continue
            if not isinstance(each := self.next(sender.now_ms()), Forget):
                sender.send(each)
                continue
            sender.forget(each)


def agents(world):
    rng, found = world.rng, []
    for kind in (Keyed, Misplaced, Unkeyed, Http, Otlp):
        sender = kind(world, rng.choice(_SKEWS_MS))
        agent = TracedAgent if kind is Otlp else Agent
        found.append(agent(f"{kind.__name__.lower()}-{rng.randrange(9)}", rng.choice("ab"), sender))
    return found
