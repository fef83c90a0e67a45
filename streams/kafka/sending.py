"""Sending actions as a one-off job, which says how far it got if it fails."""

from collections.abc import Iterable
from contextlib import closing

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.producer import ActionProducer, Progress

DELIVERY_TIMEOUT_MS = 30_000


def send_actions(
    settings: Settings, actions: Iterable[Action], progress: Progress | None = None
) -> int:
    """Connect, send as `ActionProducer.send` does, and return how many were sent."""
    producer = ActionProducer(
        settings, timeout_seconds=DELIVERY_TIMEOUT_MS / 1000, close_seconds=5, linger_ms=10
    )
    with closing(producer):
        producer.connect()
        try:
            producer.send(actions, progress)
        except Failure as cause:
            raise _cut_short(cause, producer.acknowledged, settings) from cause
    return producer.acknowledged


def _cut_short(cause: Failure, sent: int, settings: Settings) -> Failure:
    count = f"{sent:,} action was" if sent == 1 else f"{sent:,} actions were"
    if isinstance(cause, BrokerAway):
        return BrokerAway(f"The broker at {settings.broker} stopped answering after {count} sent.")
    return Failure(f"{str(cause).removesuffix('.')} after {count} sent.")
