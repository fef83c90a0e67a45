from collections.abc import Iterator
from itertools import islice

import pytest
from kafka import KafkaProducer

from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.reading import read_transitions
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from tests.support.records import produce


@pytest.fixture
def topics(settings: Settings) -> Topics:
    ensure_topics(settings)
    return Topics(settings.prefix)


def encoded(id: str) -> bytes:
    return encode_transition(Transition(id=id, time=0, type="w.low", tenant="acme", summary=""))


def ids(transitions: Iterator[Transition], count: int) -> list[str]:
    return [transition.id for transition in islice(transitions, count)]


def test_reads_both_topics_and_skips_foreign_records(
    settings: Settings, topics: Topics, caplog: pytest.LogCaptureFixture
) -> None:
    produce(settings.broker, topics.transitions, [b"hello", None, encoded("low")])
    produce(settings.broker, topics.dormancy, [encoded("dormant")])
    assert sorted(ids(read_transitions(settings, from_start=True), 2)) == ["dormant", "low"]
    assert caplog.text.count("Skipped a foreign record") == 2


def test_an_aborted_transaction_is_never_seen(settings: Settings, topics: Topics) -> None:
    with KafkaProducer(bootstrap_servers=settings.broker, transactional_id=topics.prefix) as writer:
        writer.init_transactions()
        for id, end in (("lost", writer.abort_transaction), ("kept", writer.commit_transaction)):
            writer.begin_transaction()
            writer.send(topics.transitions, encoded(id), b"key").get(timeout=60)
            end()
    assert ids(read_transitions(settings, from_start=True), 1) == ["kept"]


def test_by_default_only_what_is_new(settings: Settings, topics: Topics) -> None:
    produce(settings.broker, topics.transitions, [encoded("old")])

    def write_once_reading() -> bool:
        produce(settings.broker, topics.transitions, [encoded("new")])
        return False

    assert ids(read_transitions(settings, from_start=False, stop=write_once_reading), 1) == ["new"]


def test_stop_ends_it_on_a_quiet_topic(settings: Settings, topics: Topics) -> None:
    stop = iter([False, False, True]).__next__
    assert list(read_transitions(settings, from_start=True, stop=stop)) == []


def test_a_mistyped_prefix_is_an_error(settings: Settings) -> None:
    with pytest.raises(Failure, match=f"Found no topic {settings.prefix}"):
        next(read_transitions(settings, from_start=True))
