"""The ways in which an agent's actions reach Kafka. Each sender remembers what Kafka took."""

import asyncio
from collections import deque

from faust.types import TP

from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.streams.ingest.otel.records import pack
from fleetpulse.streams.kafka.topics import partition_for
from fleetpulse.streams.stages.feed import Posted
from tests.support.traces import assembled


class Keyed:
    """A Kafka producer. It keeps what it cannot deliver, and sends that on in order."""

    retry_seconds = 0.5

    def __init__(self, world, skew_ms=0):
        self.world, self.skew_ms, self.accepted = world, skew_ms, []
        self._backlog, self._retrying = deque(), False

    @property
    def done(self):
        return not self._backlog

    def now_ms(self):
        return self.world.broker.now_ms() + self.skew_ms

    def send(self, item):
        self._backlog.append(item)
        if not self._retrying:
            self._flush()

    def forget(self, request):
        for number in request.partitions(self.world.partitions):
            tp = TP(self.world.topics.actions, number)
            self.world.broker.append(tp, self.now_ms(), request.key, None, request.headers)

    def _flush(self):
        while self._backlog and self._deliver(self._backlog[0]):
            self._backlog.popleft()
        if retrying := bool(self._backlog):
            asyncio.get_running_loop().call_later(self.retry_seconds, self._flush)
        self._retrying = retrying

    def _deliver(self, action):
        if self.world.broker.up:
            self._append(action, self.now_ms())
        return self.world.broker.up

    def _append(self, action, timestamp, headers=()):
        key, number = self._route(action_key(action))
        tp = TP(self.world.topics.actions, number)
        self.world.broker.append(tp, timestamp, key, encode_action(action), headers)
        self.accepted.append(action)

    def _route(self, key):
        return key, partition_for(key, self.world.partitions)


class Misplaced(Keyed):
    """With another partitioner."""

    def _route(self, key):
        return key, (partition_for(key, self.world.partitions) + 1) % self.world.partitions


class Unkeyed(Keyed):
    def _route(self, key):
        return None, self.world.rng.randrange(self.world.partitions)


class Http(Keyed):
    """Through any worker that answers. A heartbeat is tried once; all else, until it is taken."""

    def _deliver(self, action):
        if post := self._post():
            self._append(action, post.at, post.headers())
        return bool(post) or type(action) is Heartbeat

    def send(self, item):
        if type(item) is not Heartbeat or self.done:
            super().send(item)

    def _post(self):
        serving = [w for w in self.world.workers if w.running and w.connected and not w.stopping]
        if not serving:
            return None
        return Posted(self.world.rng.choice(serving).serving_since, self.world.broker.now_ms())


class Otlp(Http):
    """Each item is a finished trace."""

    def _deliver(self, spans):
        if post := self._post():
            world, settings = self.world, self.world.settings
            for key, value in pack(spans):
                tp = TP(world.topics.span_feed, partition_for(key, world.partitions))
                world.broker.append(tp, post.at, key, value, post.headers())
            self.accepted += assembled(spans, settings)
        return bool(post)
