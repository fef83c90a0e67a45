import asyncio
import os
from contextlib import aclosing

from faust.types import TP
from kafka import KafkaProducer

from fleetpulse.streams.engine.fetcher import Fetcher
from fleetpulse.streams.engine.options import aiokafka_options
from fleetpulse.streams.kafka.topics import Topics, ensure_topics


def fetched(settings, positions):
    """The values of each partition, up to its end."""

    async def read():
        values = {tp: [] for tp in positions}
        async with asyncio.timeout(60), aclosing(Fetcher(aiokafka_options(settings))) as fetcher:
            await fetcher.start()
            ends = await fetcher.end_offsets(positions)
            while unread := {tp: at for tp, at in positions.items() if at != ends[tp]}:
                for tp, batch in (await fetcher.fetch(unread)).items():
                    if batch.start == positions[tp]:
                        values[tp] += [record.value for record in batch.records]
                        positions[tp] = batch.end
        return values

    return asyncio.run(read())


def test_only_committed_records_are_read_from_any_offset(settings):
    ensure_topics(settings)
    tp, wanted = TP(Topics(settings.prefix).actions, 0), []
    options = {"bootstrap_servers": settings.broker, "linger_ms": 100, "compression_type": "lz4"}
    with (
        KafkaProducer(**options, transactional_id=f"{settings.prefix}-1") as one,
        KafkaProducer(**options, transactional_id=f"{settings.prefix}-2") as other,
    ):
        for producer in (one, other):
            producer.init_transactions()
        for turn in range(4):
            # Interleaved, and together over one fetch's size.
            keeper, loser = (one, other) if turn % 2 else (other, one)
            for producer in (loser, keeper):
                producer.begin_transaction()
            for producer in (loser, keeper, loser):
                values = [os.urandom(300_000), b"%d" % turn, b"end"]
                for future in [producer.send(tp.topic, each, partition=0) for each in values]:
                    producer.flush()
                    if producer is keeper:
                        wanted.append((future.get().offset, values.pop(0)))
            loser.abort_transaction()
            keeper.commit_transaction()
    for start in (0, 1, wanted[2][0], wanted[5][0], wanted[5][0] + 2):
        assert fetched(settings, {tp: start})[tp] == [v for offset, v in wanted if offset >= start]
    assert fetched(settings, {tp: 10**6})[tp] == [value for _, value in wanted]
