"""The things that go wrong."""

import signal
import time
from collections import Counter
from contextlib import closing, contextmanager
from random import Random

from kafka import KafkaConsumer, TopicPartition

from fleetpulse.streams.kafka.connection import client_options
from tests.chaos.traffic import SILENCE_SECONDS
from tests.support.waiting import wait_for
from tests.support.workers import now_ms, with_clock_off

WORKER_FAULTS = {"kill": 30, "kill_in_transaction": 20, "join": 18, "leave": 18, "freeze": 9}
BROKER_FAULTS = {"restart_brokers": 2, "lose_a_broker": 3}
_ANY_TIME = ("kill", "join", "leave")
_MAX_WORKERS = 3
_TIMEOUT_SECONDS = 240
# This fleet is small, so its partitions would otherwise all move at once.
_IN_TURNS = """
from unittest import mock
mock.patch("fleetpulse.streams.engine.release._VALUES_AT_ONCE", 1).start()
"""


def plan(count, seed, brokers):
    """Every kind at least once, and the rest by weight, in a seeded order."""
    rng, weights = Random(seed), WORKER_FAULTS | BROKER_FAULTS
    if brokers < 3:
        del weights["lose_a_broker"]
    names = [*weights, *rng.choices(list(weights), list(weights.values()), k=count)][:count]
    rng.shuffle(names)
    return names


class Faults:
    def __init__(self, kafka, brokers, cluster, seed):
        self.done, self.done_while_scoring = Counter(), 0
        second = with_clock_off(-15, patch=_IN_TURNS)
        self.workers = [cluster.worker(), cluster.worker(command=second)]
        self.outages = []
        """When a worker may have found Kafka away."""
        self._kafka, self._brokers, self._cluster = kafka, brokers, cluster
        self._rng = Random(seed)

    def strike(self, name):
        if name == "join" and len(self.workers) == _MAX_WORKERS:
            self.strike("leave")
        elif name in ("leave", "freeze") and len(self.workers) == 1:
            self.strike("join")
        # Some faults come while the workers are still getting over the last.
        if name not in _ANY_TIME or self._rng.random() < 0.5:
            self.recover()
            self.done_while_scoring += 1
        time.sleep(1.5 * self._rng.random())
        getattr(self, name)(self._rng.choice(self.workers))
        self.done[name] += 1

    def kill(self, worker):
        worker.kill()
        if self._rng.random() < 0.25:  # so that its backlog is longer than an agent may be silent
            time.sleep(SILENCE_SECONDS / 2)
        worker.start(wait=False)

    def kill_in_transaction(self, worker):
        """Stop a worker at random moments, until one shows a transaction that stays open."""
        settings, topics = self._cluster.settings, self._cluster.topics
        parts = [
            TopicPartition(topic, number)
            for topic in (topics.agent_changelog, topics.tenant_feed)
            for number in range(settings.partitions)
        ]
        # When a leader moves, `end_offsets` goes on asking the old one until the metadata expires.
        options = client_options(settings) | {"metadata_max_age_ms": 1000}
        with (
            closing(KafkaConsumer(**options)) as written,
            closing(KafkaConsumer(**options, isolation_level="read_committed")) as committed,
        ):

            def caught():
                victim = self._rng.choice(self.workers)
                victim.process.send_signal(signal.SIGSTOP)
                ends = written.end_offsets(parts)
                for pause in (0, 0.1, 0.4):  # the other workers' transactions end meanwhile
                    time.sleep(pause)
                    stable = committed.end_offsets(parts)
                    if all(stable[part] >= end for part, end in ends.items()):
                        victim.process.send_signal(signal.SIGCONT)
                        return None
                return victim

            self.kill(wait_for(caught, _TIMEOUT_SECONDS, "an open transaction"))

    def join(self, worker):
        minutes, patch = self._rng.choice((0, 0, 35, -15)), self._rng.choice(("", _IN_TURNS))
        command = with_clock_off(minutes, patch=patch)
        self.workers.append(self._cluster.worker(wait=False, command=command))

    def leave(self, worker):
        self.workers.remove(worker)
        assert worker.stop() in (0, -signal.SIGTERM), worker.log()  # the latter while it starts

    def freeze(self, worker):
        began = now_ms()
        worker.process.send_signal(signal.SIGSTOP)
        self.recover([each for each in self.workers if each is not worker])
        worker.process.send_signal(signal.SIGCONT)
        self.outages.append((began, now_ms()))

    def restart_brokers(self, worker):
        with self._outage():
            for node in range(self._brokers):
                self._kafka.kill(node)
            self._kafka.stop()
            self._kafka.start()

    def lose_a_broker(self, worker):
        node = self._rng.randrange(self._brokers)
        with self._outage():
            self._kafka.kill(node)
            killed = now_ms()
            wait_for(lambda: self._cluster.watermark() > killed + 1000, _TIMEOUT_SECONDS, "leaders")
            self._kafka.start_node(node)

    @contextmanager
    def _outage(self):
        began = now_ms()
        yield
        self.recover()
        self.outages.append((began, now_ms()))

    def recover(self, workers=None):
        """Wait until these workers are ready, and hold each partition once between them."""

        def shared_out():
            for worker in self.workers:
                assert worker.process.poll() is None, worker.log()
            held = [worker.partitions() for worker in workers or self.workers]
            numbers = list(range(self._cluster.settings.partitions))
            return all(held) and sorted(n for each in held for n in each) == numbers

        wait_for(shared_out, _TIMEOUT_SECONDS, "the workers to share the partitions out")
