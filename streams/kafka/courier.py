"""A producer for long-lived senders, which starts afresh after every failure."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from kafka import KafkaProducer, errors

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import admin_client, client_options, explained
from fleetpulse.streams.kafka.topics import Topics, ensure_topics

_PATIENCE_MS = 8000


class Record(NamedTuple):
    key: bytes
    value: bytes

    @classmethod
    def of(cls, action: Action) -> Self:
        return cls(action_key(action), encode_action(action))


class Courier:
    """Takes batches to the actions topic. It connects when first used; one thread at a time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._topic = Topics(settings.prefix).actions
        self._producer: _Producer | None = None

    def deliver(self, records: Sequence[Record]) -> None:
        """Block until Kafka has them all, each key's in order, or raise a `Failure`.

        After a failure some may have arrived, and the rest are no longer on their way.
        """
        try:
            with explained(self._settings):
                producer = self._producer = self._producer or self._connect()
                futures = [producer.send(self._topic, value, key) for key, value in records]
                deadline = time.monotonic() + _PATIENCE_MS / 1000
                for future in futures:
                    future.get(timeout=max(deadline - time.monotonic(), 0.001))
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.abandon()

    def _connect(self) -> "_Producer":
        # Asking about this topic alone lets a user who may use no other send to it.
        with admin_client(self._settings) as admin:
            [topic] = admin.describe_topics([self._topic])
        if not topic["partitions"]:
            ensure_topics(self._settings)
        return _Producer(self._settings)


class _Producer(KafkaProducer):  # type: ignore[misc]
    """kafka-python's producer, closed by its owner only.

    Left to itself it closes at exit, ahead of a last flush, and again in a forked child.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(
            **client_options(settings),
            enable_idempotence=True,
            acks="all",
            linger_ms=2,
            batch_size=128 * 1024,
            max_block_ms=_PATIENCE_MS,
            request_timeout_ms=_PATIENCE_MS // 2,
            delivery_timeout_ms=_PATIENCE_MS,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        self._unregister_cleanup()

    def __del__(self) -> None:
        pass

    def abandon(self) -> None:
        """With records unsent, `close` raises and leaves its thread to go on sending them."""
        self._sender.force_close()
        with suppress(errors.KafkaError):
            self.close(timeout=0)
