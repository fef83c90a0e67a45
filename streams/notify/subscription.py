"""One channel's side of Kafka: its place in the transitions, and its stored state.

It joins no consumer group, so a restart resumes at once. Each start claims the channel in the
log, and whoever reads a later claim than its own stops.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from typing import Any
from uuid import uuid4

from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.events import LATE_HEADER
from fleetpulse.schemas.mutes import Mutes
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import explained
from fleetpulse.streams.kafka.mutes import MuteReader, mute_reader
from fleetpulse.streams.kafka.reading import committed_consumer, decoded, partitions_of
from fleetpulse.streams.kafka.tables import TableWriter, read_to_end
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.notify.channel import Channel
from fleetpulse.streams.notify.stored import ChannelState, Position, salt_of
from fleetpulse.streams.notify.tracker import Tracker

log = logging.getLogger("fleetpulse.notify")

MAX_BACKLOG = 50_000
"""Conditions that are over and not yet told. Past it, the rest waits in Kafka."""


class Subscription:
    """Outlasts a connection, so that what was told is not told again after an outage."""

    tracker: Tracker
    _state: ChannelState

    def __init__(self, settings: Settings, channel: Channel) -> None:
        self._settings, self._label = settings, channel.label
        self._topics = Topics(settings.prefix)
        self._channel, self._owner = channel, uuid4().hex
        self._position: Position | None = None
        self._moved = False

    @contextmanager
    def connected(self) -> Iterator[None]:
        settings, topic = self._settings, self._topics.notifications
        self._events = partitions_of(settings, self._topics.events)
        # The first for all channels, so that adding partitions to the topic moves none.
        self._own = partitions_of(settings, [topic])[0]
        with ExitStack() as stack:
            stack.enter_context(explained(settings))
            self._consumer = stack.enter_context(closing(committed_consumer(settings)))
            self._writer = stack.enter_context(closing(TableWriter(settings, topic)))
            self._mutes: MuteReader = stack.enter_context(mute_reader(settings))
            self._consumer.assign([self._own])
            self._position = self._position or self._restore()
            self._consumer.assign([self._own, *self._events])
            self._consumer.seek(self._own, self._own_offset)
            self._seek(self._position)
            yield

    def catch_up(self) -> Mutes:
        """Take in all that there is. An outage may be in another partition than its agents."""
        batches = read_to_end(self._consumer, [self._own, *self._events])
        while not self._full() and (batch := next(batches, None)):
            self._take(batch)
        return self._mutes.catch_up()

    def store(self) -> None:
        if self._position and (self._moved or self.tracker.changed):
            self._writer.write(self._state.entries(self.tracker, self._position), 0)
            self.tracker.changed.clear()
            self._moved = False

    def _restore(self) -> Position:
        stored = [*chain.from_iterable(read_to_end(self._consumer, [self._own]))]
        salt = salt_of(stored, self._settings.prefix)
        state = self._state = ChannelState(self._channel.id_with(salt))
        self._writer.write([state.claim(self._owner)], 0)
        for record in chain(stored, chain.from_iterable(read_to_end(self._consumer, [self._own]))):
            state.restore(record)
        self._own_offset: int = self._consumer.position(self._own)
        position = state.position or self._first_position()
        self.tracker = Tracker(self._settings, position.started, state.conditions.values())
        state.conditions, self._moved = {}, True
        return position

    def _first_position(self) -> Position:
        """A new channel looks back a little, for what is going on as it starts."""
        position, consumer = Position(now_ms(), {}), self._consumer
        since = max(0, position.started - round(self._settings.import_age_seconds * SECOND_MS))
        ends = consumer.end_offsets(self._events)
        for tp, found in consumer.offsets_for_times(dict.fromkeys(self._events, since)).items():
            offset = found.offset if found else ends[tp]
            position.offsets.setdefault(tp.topic, {})[tp.partition] = offset
        return position

    def _seek(self, position: Position) -> None:
        consumer, partitions = self._consumer, self._events
        starts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
        for tp in partitions:
            offsets = position.offsets.setdefault(tp.topic, {})
            if not starts[tp] <= offsets.setdefault(tp.partition, starts[tp]) <= ends[tp]:
                log.warning(
                    "Kafka has deleted records of %s[%d] that %s may not have been told of.",
                    *(tp.topic, tp.partition, self._label),
                )
                offsets[tp.partition] = starts[tp]
            consumer.seek(tp, offsets[tp.partition])

    def _take(self, records: Iterable[Any]) -> None:
        assert self._position
        for record in records:
            if record.topic == self._own.topic:
                self._state.note_owner(record)
                self._own_offset = record.offset + 1
                continue
            track(record, self.tracker)
            self._position.offsets[record.topic][record.partition] = record.offset + 1
            self._moved = True
        if self._state.owner != self._owner:
            raise Failure(f"Another notifier has taken over {self._label}: run one for each URL.")

    def _full(self) -> bool:
        held = self.tracker.conditions.values()
        return len(held) > MAX_BACKLOG < sum(bool(c.closed and not c.done) for c in held)


def track(record: Any, tracker: Tracker) -> None:
    late = any(name == LATE_HEADER for name, _ in record.headers)
    for transition in decoded(record, decode_transition):
        tracker.add(transition, now_ms(), late)
