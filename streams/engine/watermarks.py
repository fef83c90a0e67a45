"""Watermarks, taken from the broker's end offsets.

Note the time, then ask where the partitions end. Once a partition has applied every record before
that end, nothing older is on its way, and its watermark may move to the noted time. So lag or a
lost broker holds the watermark back, and never makes an agent look silent.

The Collector's topic feeds the span feed, which feeds the actions topic. A time passes down that
chain only once each group has passed on all that it had been sent by then.
"""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from faust.types import TP

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.arrivals import Arrivals
from fleetpulse.streams.engine.checkpoint import partition_count_changed
from fleetpulse.streams.engine.interface import Watermarks
from fleetpulse.streams.engine.pending import Pending
from fleetpulse.streams.engine.timekeeper import Timekeeper
from fleetpulse.streams.kafka.topics import Topics

_REQUEST_SECONDS = 3
_RELAY_REQUEST_SECONDS = 1


class _GroupWatermark:
    """The latest time up to which a consumer group has read all its partitions."""

    def __init__(self) -> None:
        self.time = 0
        self._pending: Pending[tuple[int, Mapping[TP, int]]] = Pending()
        self._done: dict[TP, int] = {}

    def observe(self, time: int, ends: Mapping[TP, int]) -> None:
        """Every record from before `time` lies before these offsets."""
        if time:
            self._pending.add((time, ends))

    def advance(self, progress: Mapping[TP, int]) -> int:
        """The group is done with every record before these offsets, and those given earlier."""
        done = self._done
        done.update({tp: offset for tp, offset in progress.items() if offset > done.get(tp, 0)})
        if reached := self._pending.pop(
            lambda each: all(done.get(tp, 0) >= end for tp, end in each[1].items())
        ):
            self.time = reached[0]
        return self.time


class WatermarkGenerator:
    def __init__(
        self, options: dict[str, Any], partitions: int, timekeeper: Timekeeper, settings: Settings
    ) -> None:
        topics = Topics(settings.prefix)
        self._span_feed = [TP(topics.span_feed, number) for number in range(partitions)]
        self._actions = [TP(topics.actions, number) for number in range(partitions)]
        self.sources = [*self._span_feed, *self._actions]
        """The inputs of the stages that feed another, on whichever worker each partition is."""
        # Its own connection, since the fetchers' are taken up by long polls. Being read_uncommitted
        # it is told the high-water mark, so an open transaction hides no lag from it.
        self._client = AIOKafkaConsumer(**options, metadata_max_age_ms=5000)
        self._admin = AIOKafkaAdminClient(**options)
        self._timekeeper, self._settings = timekeeper, settings
        self.arrivals = Arrivals(timekeeper.clock)
        self._relay, self._traces = _GroupWatermark(), _GroupWatermark()
        self._global, self._repartitioned = _GroupWatermark(), _GroupWatermark()

    async def start(self) -> None:
        await self._client.start()

    async def end_offsets(self, tps: Iterable[TP]) -> dict[TP, int]:
        return dict(await self._client.end_offsets(_for_aiokafka(tps)))

    async def poll(
        self, others: Iterable[TP], progress: Mapping[TP, int]
    ) -> tuple[Watermarks, dict[TP, int]]:
        """New watermarks, and the end offsets of the sources and `others` at which they hold.

        `progress` must have been read before this call. What those records passed on then lies
        before the ends that are returned.
        """
        timekeeper, global_ = self._timekeeper, self._global.advance(progress)
        repartitioned = self._repartitioned.advance(progress)
        time = timekeeper.clock.now_ms() if timekeeper.trusted() else 0
        if topic := self._settings.otlp_topic:
            with suppress(KafkaError, TimeoutError):
                async with asyncio.timeout(_RELAY_REQUEST_SECONDS):
                    await self._poll_relay(topic, time)
            time = self._relay.time
        asked_at = timekeeper.clock.seconds()
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                ends = await self.end_offsets({*self.sources, *others})
        except (KafkaError, TimeoutError):
            timekeeper.on_no_reply(asked_at)
            raise
        timekeeper.on_reply()
        self.arrivals.note(ends)
        self._check_partition_count()
        self._traces.observe(time, {tp: ends[tp] for tp in self._span_feed})
        time = self._traces.advance(progress)  # unchanged, unless spans are waiting
        actions = {tp: ends[tp] for tp in self._actions}
        self._global.observe(time, actions)
        self._repartitioned.observe(global_, actions)
        return Watermarks(time, global_, repartitioned, timekeeper.uptime.since), ends

    async def _poll_relay(self, topic: str, now: int) -> None:
        """Another group relays this topic into the span feed, so its lag holds the watermarks."""
        await self._admin.start()
        await asyncio.shield(self._client._client.add_topic(topic))  # or it seems not to exist
        tps = [TopicPartition(topic, n) for n in self._client.partitions_for_topic(topic) or ()]
        ends = await self._client.end_offsets(tps)
        self._relay.observe(now, ends)
        group = Topics(self._settings.prefix).otlp_group
        done = await self._admin.list_consumer_group_offsets(group, partitions=tps)
        # What retention has removed will never be read.
        starts = await self._client.beginning_offsets(
            [tp for tp in tps if done[tp].offset < ends[tp]]
        )
        self._relay.advance({tp: max(done[tp].offset, starts.get(tp, 0)) for tp in tps})

    def _check_partition_count(self) -> None:
        """Records would go to the new partitions unread, and their agents would look silent."""
        for tps in (self._actions, self._span_feed):
            count = len(self._client.partitions_for_topic(tps[0].topic) or ())
            if count > len(tps):
                raise partition_count_changed(tps[0].topic, count, len(tps))


def _for_aiokafka(tps: Iterable[TP]) -> list[TopicPartition]:
    """aiokafka insists on its own named tuple, which equals Faust's as a key."""
    return [TopicPartition(*tp) for tp in tps]
