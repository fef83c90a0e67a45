"""Records produced at a steady rate."""

import asyncio
import time
from collections.abc import Iterable
from typing import NamedTuple

from aiokafka import AIOKafkaProducer

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.topics import Topics, partition_for

_BURST_SECONDS = 0.01  # a request for each record would take the worker's cores


class Outgoing(NamedTuple):
    topic: str
    partition: int
    key: bytes
    value: bytes
    label: str | None = None
    """Under which to note the time of sending."""


def outgoing(action: Action, settings: Settings, misplaced: bool = False) -> Outgoing:
    key = action_key(action)
    partition = (partition_for(key, settings.partitions) + misplaced) % settings.partitions
    return Outgoing(Topics(settings.prefix).actions, partition, key, encode_action(action, "json"))


def send(broker: str, records: Iterable[Outgoing], rate: float) -> dict[str, float]:
    """Return the time of each labelled record's produce call, in milliseconds."""
    return asyncio.run(_send(broker, records, rate))


async def _send(broker: str, records: Iterable[Outgoing], rate: float) -> dict[str, float]:
    sent = {}
    async with AIOKafkaProducer(bootstrap_servers=broker) as producer:
        start = time.monotonic()
        for number, record in enumerate(records):
            while time.monotonic() < start + number / rate:
                await asyncio.sleep(_BURST_SECONDS)
            if record.label:
                sent[record.label] = time.time() * 1000
            await producer.send(record.topic, record.value, record.key, record.partition)
    return sent
