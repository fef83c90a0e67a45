"""Real worker processes, and what they wrote to Kafka."""

import json
import os
import re
import signal
import sys
import time
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from fleetpulse.schemas.encoding import decode_dead_letter, decode_transition
from fleetpulse.streams.kafka.connection import admin_client, client_options
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.ports import free_port
from fleetpulse.streams.tools.local.stack import WORKER_COMMAND, worker_environment
from tests.support.records import consume
from tests.support.waiting import wait_for

_HELD_MS = 2500  # a second in the agent stage, and then its next flush to the tenant stage
_CLOCK = re.compile(r'^fleetpulse_clock_timestamp_seconds\{partition="(\d+)"} (\S+)', re.M)
_PARTITIONS = re.compile(r"^fleetpulse_partitions (\S+)", re.M)
_CLOCK_OFF = """
import signal, time
off, true_ns = [{}], time.time_ns
time.time_ns = lambda: true_ns() + off[-1] * 60 * 10**9
time.time = lambda: time.time_ns() / 1e9
signal.signal(signal.SIGUSR1, lambda *_: off.append({}))
{}
from fleetpulse.streams.cli.main import main
main()
"""


def now_ms():
    return time.time_ns() // 1_000_000


def with_clock_off(minutes, then_minutes=0, patch=""):
    """A worker's command. Its wall clock is off by so much, and by the second after SIGUSR1."""
    return [sys.executable, "-c", _CLOCK_OFF.format(minutes, then_minutes, patch), "worker"]


class Worker:
    """`fleetpulse worker`. It keeps its port, and so its identity, over a restart."""

    def __init__(self, settings, folder: Path, command=WORKER_COMMAND):
        self.settings = replace(settings, port=settings.port or free_port())
        self.url = f"http://127.0.0.1:{self.settings.port}"
        self._log = folder / f"worker-{self.settings.port}.log"
        self._command, self.process = command, None

    def start(self, wait=True):
        with self._log.open("ab") as log:
            self.process = children.spawn(
                self._command,
                stdout=log,
                stderr=log,
                env=worker_environment(self.settings),
                cwd=self._log.parent,
            )
        if wait:
            self.wait_ready()
        return self

    def wait_ready(self, timeout=90):
        def ready():
            assert self.process.poll() is None, self.log()
            return self.status("/readyz") == 200

        wait_for(ready, timeout, "the worker to be ready")

    def kill(self):
        children.kill(self.process)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)

    def log(self):
        return self._log.read_text()

    def request(self, method, path, body=None, headers=None):
        """The status and the body."""
        with closing(HTTPConnection("127.0.0.1", self.settings.port, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()

    def status(self, path):
        try:
            return self.request("GET", path)[0]
        except (OSError, HTTPException):
            return None

    def get(self, path):
        status, body = self.request("GET", path)
        assert status == 200, body
        return body.decode()

    def partitions(self):
        """The numbers of those that it is scoring."""
        try:
            status, body = self.request("GET", "/readyz")
        except (OSError, HTTPException):
            return []
        return json.loads(body)["partitions"] if status == 200 else []

    def scorecard(self):
        return json.loads(self.get("/v1/scorecard"))


class Cluster:
    """The workers and topics of one prefix."""

    def __init__(self, settings, folder: Path):
        self.settings, self.topics = settings, Topics(settings.prefix)
        self.workers = []
        self._folder = folder

    def worker(self, wait=True, command=WORKER_COMMAND, **changes):
        worker = Worker(replace(self.settings, **{"port": 0, **changes}), self._folder, command)
        self.workers.append(worker)
        return worker.start(wait)

    def close(self):
        for worker in self.workers:
            worker.kill()
            if "PYTEST_CURRENT_TEST" in os.environ:
                print(worker.log())  # pytest shows it when the test has failed

    def produce(self, records, topic=None):
        """Records are dicts of `KafkaProducer.send` arguments."""
        ensure_topics(self.settings)
        options = client_options(self.settings)
        with closing(KafkaProducer(**options, linger_ms=5, max_request_size=2**21)) as producer:
            sent = [producer.send(topic or self.topics.actions, **record) for record in records]
            for future in sent:
                future.get(timeout=60)

    def settle(self, timeout=120, unkeyed=False):
        """Wait until every stage has applied all that was sent, and committed the outputs."""
        inputs = self.topics.inputs
        consumer = KafkaConsumer(**client_options(self.settings))
        with admin_client(self.settings) as admin, closing(consumer):
            partitions = [
                TopicPartition(topic, n)
                for topic in inputs
                for n in consumer.partitions_for_topic(topic)
            ]

            def caught_up():
                time.sleep(0.2)
                group = self.topics.group
                done = admin.list_group_offsets({group: partitions})[group]
                ends = consumer.end_offsets(partitions)
                return all(max(0, done[tp].offset) >= end for tp, end in ends.items())

            wait_for(caught_up, timeout, "the workers to catch up")
            spans = [tp for tp in partitions if tp.topic == self.topics.span_feed]
            if unkeyed or any(consumer.end_offsets(spans).values()):
                # The group's offsets do not show what is held back to be put in order.
                self.wait_out(_HELD_MS, timeout, "the held actions")
                wait_for(caught_up, timeout, "the tenant stage")

    def wait_out(self, hold_ms, timeout, what):
        """Wait until every partition's watermark is so far past now."""
        until = now_ms() + hold_ms
        wait_for(lambda: self.watermark() > until, timeout, what)

    def watermark(self):
        """Of the partition that is furthest behind; 0 while one has no running worker."""
        clocks, count = {}, 1
        for worker in self.workers:
            if worker.process.poll() is None and worker.partitions():
                token = worker.settings.token
                headers = {"Authorization": f"Bearer {token}"} if token else {}
                text = worker.request("GET", "/metrics", headers=headers)[1].decode()
                clocks |= dict(_CLOCK.findall(text))
                count = float(_PARTITIONS.search(text)[1])
        return min(map(float, clocks.values())) * 1000 if len(clocks) >= count else 0

    def records(self, *topics):
        """All that a read_committed consumer can see now."""
        return [record for topic in topics for record in consume(self.settings.broker, topic)]

    def transitions(self, *types):
        records = self.records(self.topics.transitions, self.topics.dormancy)
        found = [decode_transition(record.value) for record in records]
        return [each for each in found if not types or each.type in types]

    def dead_letters(self):
        return [decode_dead_letter(r.value) for r in self.records(self.topics.dead_letters)]
