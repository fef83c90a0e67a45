import asyncio

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from fleetpulse.streams.engine.interface import Output
from fleetpulse.streams.engine.writer import Writer
from fleetpulse.streams.errors import Obstacle
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from tests.support.obstacles import configure
from tests.support.records import consume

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
                await old.commit([Output(Topics(settings.prefix).dormancy, None, b"x")], ENTRIES)
            await new.commit([], ENTRIES)
        finally:
            await asyncio.gather(old.close(), new.close())

    monkeypatch.setattr(AIOKafkaProducer, "send", send_and_await_the_answer)
    asyncio.run(overtake())


def commit(settings, changelog, outputs=(), entries=ENTRIES):
    async def write():
        writer = Writer({"bootstrap_servers": settings.broker}, changelog, 0)
        try:
            await writer.fence()
            return await writer.commit(outputs, entries)
        finally:
            await writer.close()

    return asyncio.run(write())


def test_a_commit_returns_the_brokers_time_of_its_last_entry(settings):
    ensure_topics(settings)
    topics = Topics(settings.prefix)
    for changelog in topics.changelogs:
        stamp = commit(settings, changelog, [Output(topics.transitions, None, b"x", timestamp=1)])
        last = consume(settings.broker, changelog)[-1]
        assert (last.timestamp_type, last.timestamp) == (1, stamp)


def test_a_changelog_with_create_time_takes_the_commit_and_tells_no_time(settings):
    ensure_topics(settings)
    plain = Topics(settings.prefix).dormancy
    assert commit(settings, plain) is None
    assert len(consume(settings.broker, plain)) == len(ENTRIES)


@pytest.mark.parametrize(
    ("config", "value", "output"),
    [
        ("max.message.bytes", "131072", {"value": bytes(200_000)}),
        ("message.timestamp.before.max.ms", "60000", {"value": b"old", "timestamp": 1}),
    ],
)
def test_a_refused_record_names_its_topic_and_the_config(settings, config, value, output):
    ensure_topics(settings)
    topics = Topics(settings.prefix)
    configure(settings, topics.dormancy, {config: value})
    outputs = [Output(topics.transitions, None, b"x"), Output(topics.dormancy, None, **output)]
    with pytest.raises(Obstacle, match=f"^{topics.dormancy} refused .*{config}"):
        commit(settings, topics.agent_changelog, outputs)
    assert consume(settings.broker, topics.transitions) == []
