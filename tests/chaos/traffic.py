"""A fleet that works in real time, and remembers all that it sent."""

import threading
import time
from collections import deque
from contextlib import closing
from random import Random

from kafka import KafkaProducer
from msgspec import structs

from benchmarks import fleet
from fleetpulse.schemas.actions import Dispatch, ModelCall, Profile, Signals, Status, ToolCall
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.vocabulary import PHASE_SIGNALS, PHASES
from fleetpulse.streams.kafka.connection import client_options
from fleetpulse.streams.kafka.topics import Topics, partition_for
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

SILENCE_SECONDS = 6
_PLANTED_SILENCE_MS = 20_000
_BATCHES_A_SECOND = 10
_SHARE_IN_RUNS, _SPELL_MS = 0.6, 30_000


class Traffic(threading.Thread):
    """Each agent acts once a second. A quarter of them send to the wrong partition."""

    def __init__(self, settings, agents, seed):
        super().__init__(daemon=True)
        self.actions, self.bad = [], []
        self.misplaced = 0
        self._settings, self._agents, self._rng = settings, agents, Random(seed)
        self._stream = fleet.actions(agents, seed, 0, 0)
        self._partitions, self._quiet_until, self._runs = {}, {}, {}
        self._limits = deque()
        self._sent = deque()
        self._done = threading.Event()
        self._error = None

    def allow_silence(self, seconds):
        """Give every agent another limit, and return once Kafka has that."""
        self._limits.append(seconds)
        wait_for(lambda: not self._limits or self._error, 240, "the sender")

    def finish(self):
        self._done.set()
        self.join()
        if self._error:
            raise self._error

    def run(self):
        options = client_options(self._settings) | {
            "enable_idempotence": True,
            "acks": "all",
            "linger_ms": 20,
            "batch_size": 2**16,
            "request_timeout_ms": 15_000,
            "delivery_timeout_ms": 240_000,
            "max_block_ms": 240_000,
            "metrics_enabled": False,
        }
        try:
            with closing(KafkaProducer(**options)) as self._producer:
                self._work()
        except Exception as error:
            self._error = error

    def _work(self):
        next_batch = time.monotonic()
        while not self._done.wait(max(0, next_batch - time.monotonic())):
            next_batch = max(next_batch + 1 / _BATCHES_A_SECOND, time.monotonic() - 1)
            for _ in range(self._agents // _BATCHES_A_SECOND):
                self._act(next(self._stream))
            while self._sent and self._sent[0].is_done:
                self._sent.popleft().get()
            if self._limits:
                self._tell_all(Profile, silence_seconds=float(self._limits[0]))
                self._limits.popleft()
        self._tell_all(Status, state="idle")

    def _act(self, action):
        draw, now, name = self._rng.random, now_ms(), (action.tenant, action.agent)
        if name not in self._partitions:
            home = partition_for(action_key(action), self._settings.partitions)
            astray = draw() < 0.25  # always by the same path, since order holds along one only
            self._partitions[name] = (home + astray) % self._settings.partitions, astray
        if draw() < 0.0005:
            self._quiet_until[name] = now + _PLANTED_SILENCE_MS
        if now < self._quiet_until.get(name, 0):
            return
        if draw() < _SHARE_IN_RUNS:
            action = self._step(action, now)
        action = structs.replace(action, time=now, id=action.id if draw() < 0.7 else None)
        for _ in range(2 if action.id and draw() < 0.01 else 1):
            self._send(action)
        if draw() < 0.001:
            self.bad.append(b"bad record %d" % len(self.bad))
            self._produce(action_key(action), self.bad[-1], None)
        if draw() < 0.0005:
            signals = dict.fromkeys(PHASE_SIGNALS[self._rng.choice(PHASES)], 1.0)
            self._send(Signals(time=now, tenant=action.tenant, signals=signals))

    def _step(self, action, now):
        """A step of the agent's run. Some runs loop or are left to hang, and bad spells come."""
        rng, name = self._rng, (action.tenant, action.agent)
        run = self._runs.setdefault(name, action.id)
        who = {"id": action.id, "time": now, "tenant": name[0], "agent": name[1], "run": run}
        bad, stuck = now // _SPELL_MS % 2, run[-1] == "0"
        if rng.random() < (0.05 if stuck else 0.7):
            del self._runs[name]
            if not stuck:
                return Dispatch(outcome="errored" if bad else "clean", error_type="503", **who)
        if not stuck and rng.random() < 0.5:
            return ModelCall(outcome="ok", input_tokens=rng.randrange(900, 1100), **who)
        outcome = "error" if bad and rng.random() < 0.9 else "ok"
        return ToolCall(
            tool="search", outcome=outcome, signature=run if stuck else action.id, **who
        )

    def _tell_all(self, kind, **fields):
        for tenant, agent in self._partitions:
            self._send(kind(time=now_ms(), tenant=tenant, agent=agent, **fields))
        while self._sent:
            self._sent.popleft().get(timeout=240)

    def _send(self, action):
        name = action.tenant, getattr(action, "agent", None)
        partition, astray = self._partitions.get(name, (None, False))
        self.actions.append(action)
        self.misplaced += astray
        value = encode_action(action, self._rng.choice(("json", "avro")))
        self._produce(action_key(action), value, partition)

    def _produce(self, key, value, partition):
        topic = Topics(self._settings.prefix).actions
        self._sent.append(self._producer.send(topic, value, key, partition=partition))
