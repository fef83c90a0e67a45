"""The actions topic as a history, for `score` and `backtest`."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.attention import Who
from fleetpulse.streams.ingest.files.tally import Problem, Tally
from fleetpulse.streams.kafka.connection import explained
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.kafka.reading import committed_consumer, partitions_of
from fleetpulse.streams.kafka.registry import SchemaRegistry
from fleetpulse.streams.kafka.tables import read_to_end
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.stages import feed

_Requests = defaultdict[Who, dict[int, Any]]
"""The last request to forget each, by partition."""
_Copies = dict[tuple[int, int], tuple[int, int]]
"""From the partition and offset of a record that was repartitioned, to those of its copy."""


def action_decoder(settings: Settings) -> ActionDecoder:
    """One that waits for the registry, as no worker may."""
    url = settings.schema_registry
    return ActionDecoder(SchemaRegistry(url).schema if url else None)


def read_topic(
    settings: Settings, tally: Tally, progress: Callable[[int], None]
) -> Iterator[Action]:
    """All that the topic holds now, but for what was sent before a request to forget it."""
    topic, decode = Topics(settings.prefix).actions, action_decoder(settings).decode
    partitions, done, tally.topic = partitions_of(settings, [topic]), 0, topic
    with explained(settings), closing(committed_consumer(settings)) as consumer:
        consumer.assign(partitions)
        requests: _Requests = defaultdict(dict)
        for record in chain.from_iterable(read_to_end(consumer, partitions)):
            if request := Forget.of(record):
                requests[request.tenant, request.agent][record.partition] = record
        consumer.seek_to_beginning()
        copies: _Copies = {}
        if requests:
            for record in chain.from_iterable(read_to_end(consumer, partitions)):
                if origin := feed.origin_of(record):
                    copies[origin[:2]] = record.partition, record.offset
            consumer.seek_to_beginning()
        for record in chain.from_iterable(read_to_end(consumer, partitions)):
            progress(done := done + len(record.value or b""))
            if feed.origin_of(record) or Forget.of(record):  # a worker's copy, or no action
                continue
            tally.read += 1
            try:
                action = decode(record.value, feed.arrival_of(record))
            except Refused as refusal:
                place = f"{topic}[{record.partition}] at offset {record.offset}"
                tally.refuse(refusal.code, Problem(place, None, refusal.reason))
                continue
            if requests and _was_forgotten(action, record, requests, copies):
                tally.ignored["forgotten"] += 1
            else:
                tally.mapped += 1
                yield action


def _was_forgotten(action: Action, record: Any, requests: _Requests, copies: _Copies) -> bool:
    """By offsets, as for a worker. Only where those cannot tell, by the senders' clocks."""
    agent = action.agent if isinstance(action, AgentAction) else None
    place = record.partition, record.offset
    partition, offset = copies.get(place, place)
    for who in {(action.tenant, agent), (action.tenant, None)} & requests.keys():
        if beside := requests[who].get(partition):
            if offset < beside.offset:
                return True
        elif any(record.timestamp < each.timestamp for each in requests[who].values()):
            return True
    return False
