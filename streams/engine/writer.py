"""The transactional producer of one partition of a stage."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import IllegalOperation, InvalidTxnState, KafkaError

from fleetpulse.streams.engine.entries import CHUNK_BYTES
from fleetpulse.streams.engine.interface import Entry, Output
from fleetpulse.streams.engine.refusals import TRANSACTION_TIMEOUT_MS, obstacle_of
from fleetpulse.streams.engine.turns import give_way
from fleetpulse.streams.errors import Obstacle
from fleetpulse.streams.kafka.topics import transactional_id

_LOG_APPEND_TIME = 1  # a record's timestamp type

_Sent = list[tuple[str, asyncio.Future[Any]]]
"""Each record's topic, and its acknowledgement."""


class Writer:
    def __init__(self, options: dict[str, Any], changelog: str, partition: int) -> None:
        self._changelog, self._partition = changelog, partition
        self._producer = AIOKafkaProducer(
            **options,
            transactional_id=transactional_id(changelog, partition),
            transaction_timeout_ms=TRANSACTION_TIMEOUT_MS,
            max_batch_size=CHUNK_BYTES,
            request_timeout_ms=20_000,
        )

    async def fence(self) -> None:
        """Shut out every earlier owner, and end the transaction that one may have left open."""
        await self._producer.start()

    async def commit(self, outputs: Iterable[Output], entries: Iterable[Entry]) -> int | None:
        """Write all or nothing. After an error the outcome is unknown, and the writer unusable.

        Returns the broker's time of the last entry, if the changelog has `LogAppendTime`.
        A refusal that would only come again is an `Obstacle`, and not a `KafkaError`.
        """
        sent: _Sent = []
        # aiokafka retries for ever, though the broker has given the transaction up by then.
        async with asyncio.timeout(TRANSACTION_TIMEOUT_MS / 1000):
            try:
                return await self._commit(outputs, entries, sent)
            except (KafkaError, IllegalOperation) as error:
                if obstacle := _refusal(sent) or obstacle_of(error):
                    raise obstacle from error
                if isinstance(error, IllegalOperation):  # it means a refusal between sends
                    raise InvalidTxnState from None
                raise

    async def _commit(
        self, outputs: Iterable[Output], entries: Iterable[Entry], sent: _Sent
    ) -> int | None:
        producer, changelog = self._producer, self._changelog
        await producer.begin_transaction()
        for o in outputs:
            headers = list(o.headers)
            ack = await producer.send(o.topic, o.value, o.key, o.partition, o.timestamp, headers)
            sent.append((o.topic, ack))
        first_entry = len(sent)
        for number, batch in enumerate(self._batches(entries)):
            if number:
                await give_way()  # A large tenant's entries take long to encode.
            ack = await producer.send_batch(batch, changelog, partition=self._partition)
            sent.append((changelog, ack))
        # aiokafka would commit the rest of a transaction in which one batch had failed.
        for result in await asyncio.gather(*(ack for _, ack in sent), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
        await producer.commit_transaction()
        last = sent[-1][1].result() if len(sent) > first_entry else None
        return int(last.timestamp) if last and last.timestamp_type == _LOG_APPEND_TIME else None

    def _batches(self, entries: Iterable[Entry]) -> Iterator[Any]:
        """A `send` for each entry would cost more than encoding it did."""
        batch = self._producer.create_batch()
        for key, value in entries:
            # A batch takes its first record whatever the size.
            while batch.append(key=key, value=value, timestamp=None) is None:
                yield batch
                batch = self._producer.create_batch()
        if batch.record_count():
            yield batch

    async def close(self) -> None:
        # stop() waits for unsent records, which a lost broker never takes.
        with suppress(Exception):
            await asyncio.wait_for(self._producer.stop(), 1)
        sender = self._producer._sender.sender_task
        if sender is not None:
            sender.cancel()
        await self._producer.client.close()


def _refusal(sent: _Sent) -> Obstacle | None:
    """One refused batch makes those behind it fail too, with errors that name no cause."""
    for topic, ack in sent:
        error = ack.exception() if ack.done() and not ack.cancelled() else None
        if error and (obstacle := obstacle_of(error, topic)):
            return obstacle
    return None
