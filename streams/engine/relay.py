"""Watches a consumer group that feeds the first stage, so that its lag stops the clock too."""

import asyncio
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from faust.types import TP

from fleetpulse.streams.engine.interface import Relay
from fleetpulse.streams.engine.watermark import Watermark

_REQUEST_SECONDS = 1


class RelayWatch:
    def __init__(self, relay: Relay, options: dict[str, Any], client: AIOKafkaConsumer) -> None:
        self._relay, self._client = relay, client
        self._admin = AIOKafkaAdminClient(**options)
        self._watermark = Watermark()

    async def relayed_through(self, now: int) -> int:
        """All that reached the relay's topic before the returned time has been passed on."""
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(_REQUEST_SECONDS):
                await self._look(now)
        return self._watermark.time

    async def _look(self, now: int) -> None:
        await self._admin.start()
        topic = self._relay.topic
        await asyncio.shield(self._client._client.add_topic(topic))  # or it seems not to exist
        tps = [TopicPartition(topic, n) for n in self._client.partitions_for_topic(topic) or ()]
        ends = await self._client.end_offsets(tps)
        self._watermark.note(now, {TP(*tp): end for tp, end in ends.items()})
        done = await self._admin.list_consumer_group_offsets(self._relay.group, partitions=tps)
        # What retention has removed will never be read.
        behind = [tp for tp in tps if done[tp].offset < ends[tp]]
        starts = await self._client.beginning_offsets(behind)
        self._watermark.advance({TP(*tp): max(done[tp].offset, starts.get(tp, 0)) for tp in tps})
