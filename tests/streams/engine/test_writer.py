import asyncio

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from fleetpulse.streams.engine.writer import Writer
from fleetpulse.streams.kafka.topics import Topics, ensure_topics

ENTRIES = [(b"one", b"value"), (b"two", b"value")]


def test_being_fenced_between_two_sends_is_a_failed_transaction(settings, monkeypatch):
    ensure_topics(settings)
    options, send = {"bootstrap_servers": settings.broker}, AIOKafkaProducer.send

    async def send_and_await_the_answer(*arguments):
        sent = await send(*arguments)
        await asyncio.wait([sent])
        return sent

    async def overtake():
        old, new = (Writer(options, Topics(settings.prefix).agent_changelog, 0) for _ in range(2))
        try:
            await old.fence()
            await new.fence()
            with pytest.raises(KafkaError):
                await old.commit([], ENTRIES)
            await new.commit([], ENTRIES)
        finally:
            await asyncio.gather(old.close(), new.close())

    monkeypatch.setattr(AIOKafkaProducer, "send", send_and_await_the_answer)
    asyncio.run(overtake())
