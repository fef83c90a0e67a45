"""A fleet that works in real time, and remembers all that it sent."""

import threading
import time
from collections import Counter
from itertools import count
from random import Random

from msgspec import structs

from benchmarks import fleet
from fleetpulse.schemas.actions import Dispatch, Heartbeat, ModelCall, Signals, Status, ToolCall
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.vocabulary import PHASE_SIGNALS, PHASES
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.kafka.topics import partition_for
from tests.chaos.senders import Exporter, Forgetful, Poster, Producer
from tests.support import spans
from tests.support.forgetting import Forgetting
from tests.support.traces import assembled
from tests.support.workers import now_ms

SILENCE_SECONDS = 8
UNKEYED, TRACED, LOSSY = "unkeyed", "default", "lossy"
"""The tenants of the few agents whose actions may change places, or be lost, on their way."""

_FEW = 10
_SKEWS_MS = {"team-1": -60_000, "team-2": 12_000}
_PATHS = {"home": 60, "on the wrong partition": 25, "over HTTP": 15}
_PLANTED_SILENCE_MS = 24_000
_BATCHES_A_SECOND = 10
_SHARE_IN_RUNS, _SPELL_MS = 0.6, 30_000


class Traffic(threading.Thread):
    """Each agent acts once a second."""

    def __init__(self, settings, workers, agents, seed):
        super().__init__(daemon=True)
        self.actions, self.bad, self.paths, self.counts = [], [], {}, Counter()
        self.producer, self.poster = Producer(settings), Poster(workers)
        self.exporter, self.lossy = Exporter(workers), Forgetful(workers)
        self._settings, self._agents, self._rng = settings, agents, Random(seed)
        self._stream, self._ids = fleet.actions(agents, seed, 0, 0), count(1)
        self.forgetting = Forgetting(self._rng)
        self._quiet_until, self._runs = {}, {}
        self._done, self._error = threading.Event(), None

    def finish(self):
        self._done.set()
        self.join()
        if self._error:
            raise self._error

    def run(self):
        senders = self.producer, self.poster, self.exporter, self.lossy
        try:
            for sender in senders:
                sender.start()
            self._work()
            for sender in senders:
                sender.finish()
        except Exception as error:
            self._error = error

    def _work(self):
        next_batch, turns = time.monotonic(), count()
        while not self._done.wait(max(0, next_batch - time.monotonic())):
            next_batch = max(next_batch + 1 / _BATCHES_A_SECOND, time.monotonic() - 1)
            for _ in range(self._agents // _BATCHES_A_SECOND):
                self._act(next(self._stream))
            self._few_act(f"agent-{next(turns) % _FEW}")
            self._forget_or_crash()
        self._forget_or_crash(may_forget=False)
        self.actions += self.forgetting.kept
        for tenant, agent in self.paths.keys() - {(UNKEYED, "agent-0")}:  # That one just dies.
            self._send(self._stamped(Status(time=0, tenant=tenant, agent=agent, state="idle")))
        for number in range(_FEW):
            idle = Status(time=now_ms(), tenant=LOSSY, agent=f"agent-{number}", state="idle")
            self.poster.queue.append(encode_action(idle, "json"))

    def _act(self, action):
        draw, now, name = self._rng.random, now_ms(), (action.tenant, action.agent)
        if name not in self.paths:
            self.paths[name] = self._rng.choices(list(_PATHS), list(_PATHS.values()))[0]
        # An outage that excuses a silence excuses a hang in it too, so no agent has both.
        if action.agent[-1] in "05":
            if self._is_quiet(name, 0.005):
                return
        elif draw() < _SHARE_IN_RUNS:
            action = self._step(action, now)
        action = self._stamped(structs.replace(action, id=action.id if draw() < 0.7 else None))
        for _ in range(2 if action.id and draw() < 0.01 else 1):
            self._send(action)
        if draw() < 0.001:
            self.bad.append(b"bad record %d" % len(self.bad))
            self.producer.queue.append((action_key(action), self.bad[-1], None))
        if draw() < 0.0005:
            signals = dict.fromkeys(PHASE_SIGNALS[self._rng.choice(PHASES)], 1.0)
            self._send(Signals(time=action.time, tenant=action.tenant, signals=signals))

    def _few_act(self, agent):
        now = now_ms()
        self.lossy.queue.append(
            encode_action(Heartbeat(time=now, tenant=LOSSY, agent=agent), "json")
        )

        self.paths[UNKEYED, agent] = "without a key"
        if not self._is_quiet((UNKEYED, agent), 0.01):
            self._send(Heartbeat(time=now, tenant=UNKEYED, agent=agent))
            self._send(Dispatch(time=now, tenant=UNKEYED, agent=agent, outcome="clean"))

        end, ids = (now - spans.START_MS) / 1000, {"agent": agent, "trace": next(self._ids)}
        trace = spans.tool(2, 1, end - 0.3, end - 0.2, **ids), spans.run(1, end - 0.4, end, **ids)
        self.exporter.queue += trace
        decoded = decode_spans(spans.as_json(*trace), "json", self._settings)
        self.actions += (actions := assembled(decoded.spans, self._settings))
        self.counts["from OTLP"] += len(actions)

    def _forget_or_crash(self, may_forget=True):
        each = self.forgetting.next(now_ms(), may_forget)
        if isinstance(each, Forget):
            for number in each.partitions(self._settings.partitions):
                self.producer.queue.append((each.key, None, number, *each.headers))
        else:
            self.producer.queue.append((action_key(each), encode_action(each), None))

    def _is_quiet(self, name, odds):
        if self._rng.random() < odds:
            self._quiet_until[name] = now_ms() + _PLANTED_SILENCE_MS
        return now_ms() < self._quiet_until.get(name, 0)

    def _stamped(self, action):
        """By its tenant's clock. What is posted has an id, since a post may be repeated."""
        posted = self.paths[action.tenant, action.agent] == "over HTTP"
        id = action.id or (f"post-{next(self._ids)}" if posted else None)
        return structs.replace(action, id=id, time=now_ms() + skew_ms(action.tenant))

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

    def _send(self, action):
        path = self.paths.get((action.tenant, getattr(action, "agent", None)), "home")
        self.actions.append(action)
        self.counts[path] += 1
        self.counts["by a skewed clock"] += action.tenant in _SKEWS_MS
        if path == "over HTTP":
            self.poster.queue.append(encode_action(action, "json"))
            return
        key, partitions = action_key(action), self._settings.partitions
        number = (partition_for(key, partitions) + (path != "home")) % partitions
        if path == "without a key":
            key, number = None, self._rng.randrange(partitions)
        value = encode_action(action, self._rng.choice(("json", "avro")))
        self.producer.queue.append((key, value, number))


def skew_ms(tenant):
    return _SKEWS_MS.get(tenant, 0)
