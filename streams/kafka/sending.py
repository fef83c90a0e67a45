"""Producing actions."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaProducer, errors

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import BrokerAway, client_options, explain, explained
from fleetpulse.streams.kafka.topics import Topics, ensure_topics

DELIVERY_TIMEOUT_MS = 30_000
_MAX_IN_FLIGHT = 10_000  # kafka-python's own buffer has no limit.


def send_actions(
    settings: Settings,
    actions: Iterable[Action],
    progress: Callable[[int], None] | None = None,
) -> int:
    """Produce actions, keeping each key's in order, and return how many once Kafka has them all.

    `actions` may be slow or endless: each is sent as it comes. `progress` is called, on this
    thread, with the number that Kafka has confirmed so far.
    """
    producer = open_producer(settings, DELIVERY_TIMEOUT_MS, DELIVERY_TIMEOUT_MS)
    topic = Topics(settings.prefix).actions
    deliveries = _Deliveries(progress)
    try:
        with _closing(producer):
            for action in actions:
                deliveries.add(producer.send(topic, encode_action(action), action_key(action)))
            deliveries.settle(leaving=0)
    except errors.KafkaError as error:
        raise _cut_short(explain(error, settings), deliveries.confirmed(), settings) from error
    return deliveries.settled


def open_producer(settings: Settings, delivery_timeout_ms: int, max_block_ms: int) -> Any:
    """A producer whose retries neither repeat nor reorder, once the topics are there."""
    ensure_topics(settings)
    with explained(settings):
        return KafkaProducer(
            **client_options(settings),
            enable_idempotence=True,
            acks="all",
            linger_ms=10,
            batch_size=128 * 1024,
            max_block_ms=max_block_ms,
            request_timeout_ms=DELIVERY_TIMEOUT_MS // 2,
            delivery_timeout_ms=delivery_timeout_ms,
            metrics_enabled=False,
        )


class _Deliveries:
    """The records on their way to the broker, oldest first."""

    def __init__(self, progress: Callable[[int], None] | None) -> None:
        self.settled = 0
        self._futures: deque[Any] = deque()
        self._progress = progress

    def add(self, future: Any) -> None:
        self._futures.append(future)
        self.settle(leaving=_MAX_IN_FLIGHT)

    def settle(self, leaving: int) -> None:
        """Count what has arrived, waiting until at most `leaving` are open. Raises what failed."""
        before = self.settled
        while self._futures and (len(self._futures) > leaving or self._futures[0].is_done):
            self._futures[0].get(timeout=DELIVERY_TIMEOUT_MS / 1000 + 5)
            self._futures.popleft()
            self.settled += 1
        if self._progress and self.settled > before:
            self._progress(self.settled)

    def confirmed(self) -> int:
        """Partitions fail separately, so this counts past the first failure."""
        return self.settled + sum(1 for future in self._futures if future.succeeded())


def _cut_short(cause: Failure, sent: int, settings: Settings) -> Failure:
    count = f"{sent:,} action was" if sent == 1 else f"{sent:,} actions were"
    if isinstance(cause, BrokerAway):
        return BrokerAway(f"The broker at {settings.broker} stopped answering after {count} sent.")
    return Failure(f"{str(cause).removesuffix('.')} after {count} sent.")


@contextmanager
def _closing(producer: Any) -> Iterator[None]:
    """After a failure or Ctrl-C, what is still on its way gets a few seconds to arrive."""
    try:
        yield
    finally:
        with suppress(errors.KafkaError):
            producer.close(timeout=5)
