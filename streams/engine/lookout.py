"""Tells the time, as far as the broker can vouch for it.

Note the time, then ask where the partitions end. Once a partition has applied all before that
end, nothing older is still on its way, and its clock may move to the noted time. So lag, a
backlog or a lost broker stop the clock, and never make an agent look silent.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.types import TP

from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.engine.interface import Clock, Relay
from fleetpulse.streams.engine.partition import repartitioned
from fleetpulse.streams.engine.relay import RelayWatch
from fleetpulse.streams.engine.watermark import Watermark

_LOST_AFTER_MS = 5000


class Lookout:
    def __init__(
        self, options: dict[str, Any], source: str, partitions: int, relay: Relay | None
    ) -> None:
        self.sources = [TP(source, number) for number in range(partitions)]
        """The first stage's input, on whichever worker each partition is."""
        # Its own connection, since the group's is taken up by long polls. Being read_uncommitted
        # it is told the high-water mark: an open transaction hides no lag from it.
        self._client = AIOKafkaConsumer(**options, metadata_max_age_ms=5000)
        self._relay = relay and RelayWatch(relay, options, self._client)
        self._settled = Watermark()
        self._since = self._last_seen = 0

    @property
    def in_touch(self) -> bool:
        return now_ms() - self._last_seen < _LOST_AFTER_MS

    async def start(self) -> None:
        await self._client.start()

    async def look(
        self, others: Iterable[TP], progress: Mapping[TP, int]
    ) -> tuple[Clock, dict[TP, int]]:
        """The time, and where the sources and `others` ended then.

        `progress` must have been read before this call. What those records passed on then lies
        before the ends that are returned.
        """
        settled, time = self._settled.advance(progress), now_ms()
        if self._relay:
            time = await self._relay.relayed_through(time)
        tps = [TopicPartition(*tp) for tp in {*self.sources, *others}]
        ends = {TP(*tp): end for tp, end in (await self._client.end_offsets(tps)).items()}
        self._check_partition_count()
        if not self.in_touch:
            self._since = now_ms()
        self._last_seen = now_ms()
        self._settled.note(time, {tp: ends[tp] for tp in self.sources})
        return Clock(time, settled, self._since), ends

    async def starts(self, tps: Iterable[TP]) -> dict[TP, int]:
        """The oldest offsets that retention has left."""
        starts = await self._client.beginning_offsets([TopicPartition(*tp) for tp in tps])
        return {TP(*tp): start for tp, start in starts.items()}

    def _check_partition_count(self) -> None:
        """Actions would go to the new partitions unread, and their agents would look silent."""
        topic = self.sources[0].topic
        count = len(self._client.partitions_for_topic(topic) or ())
        if count > len(self.sources):
            raise repartitioned(topic, count, len(self.sources))
