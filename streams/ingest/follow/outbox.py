"""Delivery that outlasts any outage."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from kafka import errors

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.follow.stop import Stop
from fleetpulse.streams.kafka.connection import BrokerAway, explained
from fleetpulse.streams.kafka.sending import open_producer
from fleetpulse.streams.kafka.topics import Topics

PATIENCE_SECONDS = 5
"""How long the broker may be silent before that is said, or a request to stop is met."""

# The producer retries by itself for 24 days. Only its own retries are sure to repeat nothing.
_DELIVERY_TIMEOUT_MS = 2**31 - 1
_MAX_IN_FLIGHT = 5000


class Undelivered(Exception):
    """A stop was requested while the broker was away."""


class Outbox:
    def __init__(self, settings: Settings, stop: Stop, say: Callable[[str], None]) -> None:
        self.sent = 0
        self._settings, self._stop, self._say = settings, stop, say
        self._producer: Any = None
        self._away = False

    def connect(self) -> None:
        while self._producer is None:
            try:
                self._producer = open_producer(
                    self._settings, _DELIVERY_TIMEOUT_MS, PATIENCE_SECONDS * 1000
                )
            except BrokerAway:
                self._wait_for_broker()
        self._answered()

    def deliver(self, actions: Sequence[Action]) -> None:
        """Return once Kafka has them all. Raises Failure for what no waiting can mend."""
        for start in range(0, len(actions), _MAX_IN_FLIGHT):
            for future in [self._send(each) for each in actions[start : start + _MAX_IN_FLIGHT]]:
                self._confirm(future)

    def close(self) -> None:
        if self._producer is not None:
            with suppress(errors.KafkaError):
                self._producer.close(timeout=1)

    def _send(self, action: Action) -> Any:
        topic = Topics(self._settings.prefix).actions
        while True:
            try:
                with explained(self._settings):
                    return self._producer.send(topic, encode_action(action), action_key(action))
            except BrokerAway:
                self._wait_for_broker()

    def _confirm(self, future: Any) -> None:
        since = time.monotonic()
        while not future.is_done:
            if time.monotonic() - since > PATIENCE_SECONDS:
                self._wait_for_broker()
            time.sleep(0.01)
        with explained(self._settings):
            future.get()
        self.sent += 1
        self._answered()

    def _wait_for_broker(self) -> None:
        if self._stop.requested:
            raise Undelivered
        if not self._away:
            self._say(f"warning: no Kafka broker answers at {self._settings.broker}; waiting.")
        self._away = True
        self._stop.sleep(0.5)

    def _answered(self) -> None:
        if self._away:
            self._say("The broker answers again.")
        self._away = False
