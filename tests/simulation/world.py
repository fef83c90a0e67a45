"""A broker, a group and some machines, and the things that can go wrong with them."""

import asyncio
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from random import Random
from types import SimpleNamespace
from unittest.mock import patch
from zlib import crc32

from faust.types import TP
from msgspec import json

from fleetpulse.schemas.encoding import decode_dead_letter, decode_transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MINUTE_MS, SECOND_MS
from fleetpulse.scorers.core import ids
from fleetpulse.streams.engine import (
    committer,
    engine,
    release,
    replicas,
    slices,
    tasks,
    turns,
    watermarks,
    writer,
)
from fleetpulse.streams.engine.checkpoint import CHECKPOINT_KEY, Checkpoint
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.stages import agent_table, agents, flushes, routing
from fleetpulse.streams.stages.flushes import Flushed
from fleetpulse.streams.stages.live_agent import LiveAgent
from fleetpulse.streams.stages.live_tenant import LiveTenant
from fleetpulse.streams.stages.live_trace import FingerprintsEntry, TraceEntry
from tests.simulation import clients
from tests.simulation.broker import START_MS, Broker
from tests.simulation.group import SESSION_SECONDS, Group
from tests.simulation.loop import Loop
from tests.simulation.worker import Machine, Worker

SETTINGS = Settings(partitions=2, silence_seconds=8, grace_seconds=2, checkpoint_seconds=3)
FAULTS = (
    *("crash", "freeze", "rebalance", "failover"),
    *("fence", "cut_off", "outage", "lag", "clock_step"),
)
_IN_A_COMMIT = ("produce", "commit", "committed", "fence", "fenced")
_MACHINES, _BEHIND_SECONDS = 3, 4


class World:
    def __init__(self, seed=0, **settings):
        self.rng, self.loop = Random(seed), Loop()
        self.settings = replace(SETTINGS, **settings)
        self.partitions, self.topics = self.settings.partitions, Topics(self.settings.prefix)
        self.broker = Broker(self.loop, self.rng)
        self.group = Group(self.loop, self.settings)
        self.machines = [Machine(f"machine-{number}") for number in range(_MACHINES)]
        self.struck, self.blind = Counter(), []
        """The faults so far, and the spans of time in which some worker could not reach Kafka."""
        self.restarts = []
        self.odds = 0.0
        """Of a fault, for each second that a worker runs."""
        self.healing = 0
        self.loop.before_step = self._at_an_await

    def run(self, main):
        with _simulated():
            result = self.loop.run(main)
        for error in self.loop.errors:
            raise error
        return result

    @property
    def workers(self):
        return [each.worker for each in self.machines if each.worker and not each.worker.dead]

    def start(self, number=0):
        return Worker(self, self.machines[number])

    def values(self, table):
        index = ("traces", "agents", "tenants").index(table)
        tables = (worker.state_tables[index].data.partitions for worker in self.workers)
        return [live for table in tables for store in table.values() for live in store.values()]

    def transitions(self, *types):
        topics = self.topics.transitions, self.topics.dormancy
        found = [decode_transition(r.value) for each in topics for r in self.broker.committed(each)]
        return [each for each in found if not types or each.type in types]

    def dead_letters(self):
        return [
            decode_dead_letter(r.value) for r in self.broker.committed(self.topics.dead_letters)
        ]

    def note_start(self, after_outage):
        """Without a watermark a worker can date neither an outage's start nor a first backlog."""
        stored = [self._watermark(number) for number in range(self.partitions)]
        now = self.broker.now_ms()
        if after_outage or (not all(stored) and now > START_MS + SECOND_MS):
            self.blind.append((min(stored) or START_MS, now))

    def _watermark(self, number):
        records = self.broker.logs[TP(self.topics.agent_changelog, number)].read(number, 0).records
        last = next((each for each in reversed(records) if each.key == CHECKPOINT_KEY), None)
        return json.decode(last.value[1:], type=Checkpoint).watermark if last else 0

    # Chance

    def latency(self):
        draw = self.rng.random()
        return 0.01 * draw if draw < 0.98 else 0.3 * self.rng.random()

    def fails(self, what):
        if failed := self.rng.random() < self.odds / 40:
            self.struck[what] += 1
        return failed

    def on_request(self, worker, request):
        """Few of a worker's awaits are in a commit, and most that can go wrong does so there."""
        if request in _IN_A_COMMIT and self.rng.random() < self.odds / 20:
            self._strike(worker)

    def _at_an_await(self, worker):
        if self.odds and self.rng.random() < self.odds / 200:
            self._strike(worker)

    def _strike(self, worker):
        if worker.running and not worker.stopping and self.healing < 3:
            name = self.rng.choice(FAULTS)
            self.struck[name] += 1
            getattr(self, name)(worker, self.rng.choice((0.5, 4, 14)) * (0.2 + self.rng.random()))

    # Faults, each of which heals after so many seconds

    def crash(self, worker, seconds):
        worker.kill()
        self._heal(seconds, lambda: self._revive(worker.machine))

    def freeze(self, worker, seconds):
        def thaw():
            self.loop.thaw(worker)
            worker.serving_since = self.broker.now_ms()

        self.loop.freeze(worker)
        self._heal(seconds, thaw)
        self._blind(seconds)

    def rebalance(self, worker, seconds):
        """One more worker joins, or this one is stopped and perhaps started again."""
        if len(self.workers) > 1 or self.rng.random() < 0.3:
            worker.terminate()
            if len(self.workers) < _MACHINES:
                self._heal(seconds + 8, lambda: self._revive(worker.machine))
        else:
            self._start_another(worker)

    def failover(self, worker, seconds):
        """The standbys stop reading, and have not caught up when this worker's partitions come."""
        others = [each.machine for each in self.workers if each is not worker]
        if not others:
            self._start_another(worker)
            return
        for machine in others:
            machine.standbys_resume = self.loop.now + _BEHIND_SECONDS + SESSION_SECONDS + 2
        self._heal(_BEHIND_SECONDS, lambda: worker.dead or self.crash(worker, seconds + 8))

    def fence(self, worker, seconds):
        changelog = self.rng.choice(self.topics.changelogs)
        self.broker.fence(f"{changelog}-{self.rng.randrange(self.partitions)}")

    def cut_off(self, worker, seconds):
        def mend():
            worker.machine.cut_off = False
            worker.machine.worker.serving_since = self.broker.now_ms()

        if not worker.machine.cut_off:
            worker.machine.cut_off = True
            self._heal(seconds, mend)
            self._blind(seconds)

    def outage(self, worker, seconds):
        def mend():
            self.broker.up = True
            self.group.revive()
            for each in self.workers:
                each.serving_since = self.broker.now_ms()

        if self.broker.up:
            self.broker.up = False
            self._heal(seconds, mend)
            self._blind(seconds)

    def lag(self, worker, seconds):
        number = self.rng.randrange(self.partitions)
        worker.machine.lag[number] = seconds
        self._heal(seconds + 4, lambda: worker.machine.lag.pop(number, None))

    def clock_step(self, worker, seconds):
        worker.machine.clock_error_ms = round(self.rng.choice((35, -15, 0.1, -0.1, 0)) * MINUTE_MS)

    async def calm(self):
        """No more faults. Returns once the last has healed."""
        self.odds = 0
        while self.healing:
            await asyncio.sleep(0.5)

    def _start_another(self, worker):
        self._revive(self.rng.choice([m for m in self.machines if m is not worker.machine]))

    def _revive(self, machine):
        if machine.worker is None or machine.worker.dead:
            Worker(self, machine)

    def _heal(self, seconds, heal):
        def healed():
            self.healing -= 1
            heal()

        self.healing += 1
        self.loop.outside(seconds, healed)

    def _blind(self, seconds):
        now = self.broker.now_ms()
        self.blind.append((now, now + round(seconds * 1000)))


async def _nothing(*_):
    pass


def _simulated():
    stack = ExitStack()
    for owner, name, value in (
        (writer, "AIOKafkaProducer", clients.Producer),
        (watermarks, "AIOKafkaConsumer", clients.Consumer),
        (watermarks, "AIOKafkaAdminClient", clients.Consumer),
        (replicas, "Fetcher", clients.Fetcher),
        (engine, "memory", SimpleNamespace(trim_periodically=_nothing)),
        (slices, "_SLICE_SECONDS", 0),
        (turns, "_POLL_SECONDS", 0.1),
        (tasks, "_FREE_SECONDS", 0.1),
        (release, "_VALUES_AT_ONCE", 1),
        (agent_table, "IDLE_MS", 1000),  # so that agents are packed between their actions
        (agent_table, "_SWEEP_MS", 1000),
        (agents, "AGENTS_AT_ONCE", 1),
        (flushes, "AGENTS_AT_ONCE", 1),
        (routing, "AGENTS_AT_ONCE", 1),
        (agents, "RECORDS_A_STEP", 2),
        (routing, "RECORDS_A_STEP", 2),
        (routing, "_GROUPED_A_STEP", 4),
        (ids, "_MANY", 2),
        (agents, "_FORGOTTEN_AT_ONCE", 1),
        (committer, "_VALUES_A_STEP", 1),
        (committer, "_STEPS_A_TRANSACTION", 3),  # so that a checkpoint takes several
        # Sets of these are written in the order of their hashes, which a seed must fix.
        (LiveAgent, "__hash__", lambda live: crc32(live.state.agent.encode())),
        (LiveTenant, "__hash__", lambda live: crc32(live.name.encode())),
        (TraceEntry, "__hash__", lambda entry: crc32(entry.trace_id)),
        (FingerprintsEntry, "__hash__", lambda entry: 0),
        (Flushed, "__hash__", lambda entry: 1),
    ):
        stack.enter_context(patch.object(owner, name, value))
    return stack
