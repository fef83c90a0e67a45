"""The ways to Kafka. Each has its own thread, so that no fault holds the fleet itself up."""

import json
import threading
import time
from collections import deque
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

from kafka import KafkaProducer

from fleetpulse.streams.kafka.connection import client_options
from fleetpulse.streams.kafka.topics import Topics
from tests.support.spans import request

_ANSWER_SECONDS = 2  # A frozen worker gives none.


class Sender(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.queue, self._finishing, self._error = deque(), False, None

    def finish(self):
        """Returns once all is delivered."""
        self._finishing = True
        self.join(240)
        if self._error or self.is_alive():
            raise self._error or TimeoutError(type(self).__name__)

    def run(self):
        try:
            self._work()
        except Exception as error:
            self._error = error

    def _batches(self, most):
        while self.queue or not self._finishing:
            if batch := [self.queue.popleft() for _ in range(min(most, len(self.queue)))]:
                yield batch
            if len(batch) < most:
                time.sleep(0.1)


class Producer(Sender):
    """Its queue holds keys, values, partitions and perhaps headers."""

    def __init__(self, settings):
        super().__init__()
        self._settings = settings

    def _work(self):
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
        topic, sent = Topics(self._settings.prefix).actions, deque()
        with closing(KafkaProducer(**options)) as producer:
            for batch in self._batches(1000):
                sent += (producer.send(topic, v, key, headers, n) for key, v, n, *headers in batch)
                while sent and sent[0].is_done:
                    sent.popleft().get()
            for each in sent:
                each.get(timeout=240)


class Poster(Sender):
    """Posts lines of JSON to whichever worker takes them, and tries until one does."""

    path, content_type, taken = "/v1/actions", "application/x-ndjson", 202

    def __init__(self, workers):
        super().__init__()
        self.repeats, self._workers, self._turn = 0, workers, 0

    def _work(self):
        for batch in self._batches(2000):
            body = self._body(batch)
            while not self._post(body):
                self.repeats += 1
                time.sleep(0.1)

    def _body(self, batch):
        return b"\n".join(batch)

    def _post(self, body):
        workers = list(self._workers)
        port = workers[self._turn % len(workers)].settings.port
        connection = HTTPConnection("127.0.0.1", port, timeout=_ANSWER_SECONDS)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request("POST", self.path, body, {"Content-Type": self.content_type})
            if connection.getresponse().status == self.taken:
                return True
        self._turn += 1
        return False


class Forgetful(Poster):
    """Gives each worker one try, and then drops the batch."""

    dropped = 0

    def _work(self):
        for batch in self._batches(2000):
            body = self._body(batch)
            if not any(self._post(body) for _ in list(self._workers)):
                self.dropped += len(batch)


class Exporter(Poster):
    """Its queue holds spans."""

    path, content_type, taken = "/v1/traces", "application/json", 200

    def _body(self, batch):
        return json.dumps(request(*batch)).encode()
