import threading
from contextlib import closing

import pytest

from fleetpulse.schemas.actions import Dispatch, Heartbeat
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.producer import ActionProducer
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.ports import free_port
from tests.support.records import consume
from tests.support.waiting import wait_for

BEATS = [Heartbeat(time=n, agent="coder") for n in range(3)]


class GaveUp(Exception):
    pass


def values(settings):
    return [record.value for record in consume(settings.broker, Topics(settings.prefix).actions)]


def test_it_creates_the_topics_and_connects_again_after_a_failure(settings):
    huge = Dispatch(time=2, agent="coder", outcome="clean", task="x" * 2_000_000)
    with closing(ActionProducer(settings)) as producer:
        producer.send(BEATS[:1])
        with pytest.raises(Failure, match="MessageSizeTooLarge"):
            producer.send([huge])
        producer.send(BEATS[1:])
    assert producer.acknowledged == 3
    assert values(settings) == list(map(encode_action, BEATS))


def test_a_missing_broker_is_a_failure_unless_outages_are_waited_out():
    settings, calls = Settings(broker=f"127.0.0.1:{free_port()}"), []

    def give_up_the_second_time():
        calls.append(None)
        if len(calls) == 2:
            raise GaveUp

    with pytest.raises(BrokerAway):
        ActionProducer(settings).send(BEATS)
    with pytest.raises(GaveUp):
        ActionProducer(settings, on_outage=give_up_the_second_time).send(BEATS)


@pytest.mark.slow
@pytest.mark.thorough
def test_giving_up_in_an_outage_leaves_no_thread_to_send_later(tmp_path):
    def give_up():
        raise GaveUp

    with LocalKafka(tmp_path) as kafka:
        threads = set(threading.enumerate())
        producer = ActionProducer(Settings(broker=kafka.address, partitions=1), on_outage=give_up)
        producer.send(BEATS[:1])
        kafka.kill()
        with pytest.raises(GaveUp):
            producer.send(BEATS[1:])
    assert producer.acknowledged == 1
    wait_for(lambda: set(threading.enumerate()) <= threads)
