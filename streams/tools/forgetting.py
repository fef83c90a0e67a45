"""Asks the workers to forget, and waits to hear what they forgot."""

import time
from contextlib import closing
from itertools import chain
from typing import NamedTuple

from kafka import TopicPartition

from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.events import FORGOTTEN_TYPES
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import admin_client, explained
from fleetpulse.streams.kafka.forgetting import Forget, send_forget
from fleetpulse.streams.kafka.reading import committed_consumer, decoded, partitions_of
from fleetpulse.streams.kafka.tables import read_to_end
from fleetpulse.streams.kafka.topics import Topics, group_members

WAIT_SECONDS = 60
_POLL_SECONDS = 0.3


class Outcome(NamedTuple):
    done: bool
    """The workers have got past the request."""
    forgotten: set[str | None]
    """The agents, and None for the tenant itself."""


def forget(settings: Settings, request: Forget) -> Outcome:
    topics = Topics(settings.prefix)
    events = partitions_of(settings, [topics.transitions])
    feed = partitions_of(settings, [topics.tenant_feed])
    forgotten: set[str | None] = set()
    with (
        explained(settings),
        admin_client(settings) as admin,
        closing(committed_consumer(settings)) as consumer,
    ):
        consumer.assign(events)
        for tp, end in consumer.end_offsets(events).items():
            consumer.seek(tp, end)
        sent = send_forget(settings, request)
        ends = {TopicPartition(topics.actions, n): offset + 1 for n, offset in sent.items()}
        group = topics.group
        running = group_members(admin, group)
        until, stages = time.monotonic() + WAIT_SECONDS, 2
        while running and stages and time.monotonic() < until:
            time.sleep(_POLL_SECONDS)
            committed = admin.list_group_offsets({group: list(ends)})[group]
            if all(committed[tp].offset >= end for tp, end in ends.items()):
                stages, ends = stages - 1, consumer.end_offsets(feed)
                until = time.monotonic() + WAIT_SECONDS
            for record in chain.from_iterable(read_to_end(consumer, events)):
                for each in decoded(record, decode_transition):
                    if each.type in FORGOTTEN_TYPES and each.details.get("request") == request.id:
                        forgotten.add(each.agent)
                        until = time.monotonic() + WAIT_SECONDS
            if request.agent is not None and forgotten:
                stages = 0
    return Outcome(not stages, forgotten)
