"""Reads committed records from the offsets that it is given, outside any consumer group.

aiokafka's consumer keeps positions of its own, stops at every rebalance, and copies each record.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.memory_records import MemoryRecords
from faust.types import TP as TP

from fleetpulse.streams.engine.interface import Record, RecordBatch

USUAL_BYTES = 4 * 2**20

_WAIT_SECONDS = 0.25  # A partition that is newly wanted waits for the poll that is under way.
_RETRY_SECONDS = 0.1
_READ_COMMITTED = 1

Batches = dict[TP, RecordBatch]


class Fetcher:
    def __init__(self, options: dict[str, Any]) -> None:
        self._consumer = AIOKafkaConsumer(**options)
        self._client = self._consumer._client
        self._polls: dict[int, asyncio.Task[Batches]] = {}
        """By broker."""
        self._turns = count()
        self._served: defaultdict[TP, int] = defaultdict(int)

    async def start(self) -> None:
        await self._consumer.start()

    async def aclose(self) -> None:
        for poll in self._polls.values():
            poll.cancel()
        await self._consumer.stop()

    async def end_offsets(self, tps: Iterable[TP]) -> dict[TP, int]:
        """The high-water marks."""
        ends = await self._consumer.end_offsets([TopicPartition(*tp) for tp in tps])
        return {TP(*tp): end for tp, end in ends.items()}

    async def fetch(self, positions: Mapping[TP, int], most: int = USUAL_BYTES) -> Batches:
        """Up to `most` bytes from the first brokers to answer, perhaps to an earlier call."""
        by_leader: defaultdict[int | None, dict[TP, int]] = defaultdict(dict)
        # Only the first partition in a request is sure to get a batch that is over the limit.
        for tp in sorted(positions, key=self._served.__getitem__):
            by_leader[self._client.cluster.leader_for_partition(tp)][tp] = positions[tp]
        for leader, wanted in by_leader.items():
            if leader is None or leader < 0:
                self._client.force_metadata_update()
            elif leader not in self._polls:
                self._polls[leader] = asyncio.create_task(self._poll(leader, wanted, most))
        if not self._polls:
            await asyncio.sleep(_RETRY_SECONDS)
            return {}
        await asyncio.wait(
            self._polls.values(), timeout=2 * _WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
        batches: Batches = {}
        for leader in [leader for leader, poll in self._polls.items() if poll.done()]:
            batches |= self._polls.pop(leader).result()
        self._served.update(
            (tp, next(self._turns)) for tp, b in batches.items() if b.end != b.start
        )
        return batches

    async def _poll(self, leader: int, positions: dict[TP, int], most: int) -> Batches:
        topics: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)
        for tp, offset in positions.items():
            topics[tp.topic].append((tp.partition, offset, most))
        wait_ms = round(_WAIT_SECONDS * 1000)
        request = FetchRequest(wait_ms, 1, most, _READ_COMMITTED, list(topics.items()))
        batches: Batches = {}
        try:
            response = await self._client.send(leader, request)
        except errors.KafkaError:
            response = None
        for topic, partitions in response.topics if response else ():
            for answer in partitions:
                tp = TP(topic, answer[0])
                if batch := await self._batch(tp, positions[tp], *answer[1:]):
                    batches[tp] = batch
        if len(batches) < len(positions):
            self._client.force_metadata_update()
            if not any(batch.records for batch in batches.values()):
                await asyncio.sleep(_RETRY_SECONDS)
        return batches

    async def _batch(self, tp: TP, start: int, error_code: int, *answer: Any) -> RecordBatch | None:
        """None if it must be asked for again."""
        error = errors.for_code(error_code)
        if error is errors.NoError:
            _, stable, _, aborted, *_, data = answer
            records, end = _committed(data, start, aborted or [])
            return RecordBatch(tp.partition, start, end, records, stable=stable)
        if error is errors.TopicAuthorizationFailedError:
            raise error(tp.topic)
        if error is errors.OffsetOutOfRangeError:
            first = (await self._consumer.beginning_offsets([TopicPartition(*tp)]))[tp]
            return RecordBatch(tp.partition, start, first, (), reset=first)
        return None


def _committed(data: bytes, start: int, aborted: list[tuple[int, int]]) -> tuple[list[Record], int]:
    """The records from `start` on, and the next offset. `aborted` has producers and offsets."""
    records: list[Record] = []
    end, batches = start, MemoryRecords(data or b"")
    coming, aborting = sorted(aborted, key=lambda each: -each[1]), set()
    while batch := batches.next_batch():
        if not batch.validate_crc():
            raise errors.CorruptRecordException(f"at offset {end}")
        while coming and coming[-1][1] < batch.next_offset:
            aborting.add(coming.pop()[0])
        if batch.is_control_batch:
            if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in batch):
                aborting.discard(batch.producer_id)
        elif not (batch.is_transactional and batch.producer_id in aborting):
            # The first batch may begin before the offset that was asked for.
            records += batch if end > start else [r for r in batch if r.offset >= start]
        end = batch.next_offset
    return records, end
