"""Consuming transitions as a member of a consumer group."""

import logging
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors

from fleetpulse.schemas.coercion import as_name
from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.client.configuration import settings_from
from fleetpulse.streams.kafka.connection import BrokerAway, explained
from fleetpulse.streams.kafka.reading import (
    Stop,
    TopicMissing,
    committed_consumer,
    decoded,
    partitions_of,
    poll_group,
)
from fleetpulse.streams.kafka.topics import Topics

log = logging.getLogger("fleetpulse.client")

_POLL_MS = 200
_TIMEOUT_MS = 5000
_BACKOFF_SECONDS = 1
# The group has moved on, so the record may come again, here or to another member.
_REBALANCED = (
    errors.CommitFailedError,
    errors.RebalanceInProgressError,
    errors.IllegalGenerationError,
    errors.UnknownMemberIdError,
)


def transitions(
    group: str,
    broker: str | None = None,
    *,
    prefix: str | None = None,
    stop: Stop | None = None,
    **settings: object,
) -> Generator[Transition, None, None]:
    """Yield transitions and dormancy events to one member of `group`, until `stop` returns true.

    A new group starts with the oldest. A transition counts as handled only when the caller
    comes back for the next, so each comes at least once; `id` tells a repeat. An absent broker
    or topic is waited for, while a refused login raises `Failure`. Settings are as for `Client`.
    """
    chosen = settings_from(broker=broker, prefix=prefix, **settings)
    group_id = f"{chosen.prefix}.consumers.{as_name('group', group)}"
    return _consume_with_retries(chosen, group_id, stop or (lambda: False))


def _consume_with_retries(
    settings: Settings, group_id: str, stop: Stop
) -> Generator[Transition, None, None]:
    last_error = None
    while not stop():
        try:
            yield from _consume(settings, group_id, stop)
            return
        except (BrokerAway, TopicMissing) as error:
            if last_error != (last_error := str(error)):
                log.warning("%s Waiting for it.", last_error)
        time.sleep(_BACKOFF_SECONDS)


def _consume(settings: Settings, group_id: str, stop: Stop) -> Iterator[Transition]:
    names = Topics(settings.prefix).events
    partitions_of(settings, names)  # Subscribing to a missing topic would wait in silence.
    with explained(settings):
        consumer = committed_consumer(settings, group_id=group_id, session_timeout_ms=10_000)
        try:
            consumer.subscribe(names)
            while not stop():
                # One at a time, so that the group waits for one call of a slow caller at most.
                for record in poll_group(consumer, _POLL_MS, max_records=1):
                    yield from decoded(record, decode_transition)
                    _commit(consumer, record)
        finally:
            if not sys.is_finalizing():  # By then the consumer's thread no longer runs.
                with suppress(errors.KafkaError):
                    consumer.close(autocommit=False, timeout_ms=_TIMEOUT_MS)


def _commit(consumer: Any, record: Any) -> None:
    partition = TopicPartition(record.topic, record.partition)
    with suppress(*_REBALANCED):
        consumer.commit({partition: OffsetAndMetadata(record.offset + 1, "", -1)}, _TIMEOUT_MS)
