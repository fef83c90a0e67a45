"""The notifier's state, for a backup."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import explained
from fleetpulse.streams.kafka.reading import committed_consumer, partitions_of
from fleetpulse.streams.kafka.tables import Entry, read_to_end
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.notify.stored import Position, channel_states, salt_entry, salt_of
from fleetpulse.streams.notify.subscription import track
from fleetpulse.streams.notify.tracker import Tracker


def for_another_prefix(settings: Settings) -> Iterator[Entry]:
    """Each channel first takes in the transitions that it has not read, as those stay behind."""
    topics, for_all = Topics(settings.prefix), replace(settings, notify_tenants=())
    events = partitions_of(settings, topics.events)
    own = partitions_of(settings, [topics.notifications])[:1]
    with explained(settings), closing(committed_consumer(settings)) as consumer:
        consumer.assign(own)
        stored = [*chain.from_iterable(read_to_end(consumer, own))]
        yield salt_entry(salt_of(stored, settings.prefix))
        consumer.assign(events)
        for state in channel_states(stored):
            if position := state.position:
                tracker = Tracker(for_all, position.started, state.conditions.values())
                for tp in events:
                    consumer.seek(tp, position.offsets.get(tp.topic, {}).get(tp.partition, 0))
                for record in chain.from_iterable(read_to_end(consumer, events)):
                    track(record, tracker)
                tracker.changed.update(tracker.conditions)
                yield from state.entries(tracker, Position(position.started, {}))
