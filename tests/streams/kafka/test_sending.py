import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from fleetpulse.schemas.actions import Action, Dispatch, Heartbeat
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import BrokerAway
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topics import Topics, partition_for
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.support.records import consume
from tests.support.waiting import wait_for


def test_actions_arrive_keyed_in_order_and_stamped_now(settings: Settings) -> None:
    actions = [Heartbeat(time=n, tenant="acme", agent=f"agent-{n % 7}") for n in range(12_000)]
    progress: list[int] = []
    started_ms = int(time.time() * 1000)

    assert send_actions(settings, actions, progress.append) == len(actions)

    assert progress == sorted(progress) and progress[-1] == len(actions)
    records = consume(settings.broker, Topics(settings.prefix).actions)
    assert min(record.timestamp for record in records) >= started_ms
    for agent in range(7):
        key = f"acme/agent-{agent}".encode()
        own = [record for record in records if record.key == key]
        assert [record.value for record in own] == [encode_action(a) for a in actions[agent::7]]
        assert {record.partition for record in own} == {partition_for(key, 4)}


def test_a_record_that_is_too_large_says_how_many_went_before(settings: Settings) -> None:
    huge = Dispatch(time=2, agent="coder", outcome="clean", task="x" * 2_000_000)
    with pytest.raises(Failure, match=r"MessageSizeTooLarge.* after 1 action was sent"):
        send_actions(settings, [Heartbeat(time=1, agent="coder"), huge])


@pytest.mark.slow
@pytest.mark.thorough
def test_losing_the_broker_says_how_many_were_sent(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("fleetpulse.streams.kafka.sending.DELIVERY_TIMEOUT_MS", 5000)
    with LocalKafka(tmp_path) as broker:

        def actions() -> Iterator[Action]:
            yield from (Heartbeat(time=n, agent="coder") for n in range(3))
            wait_for(lambda: len(consume(broker.address, "fleetpulse.actions")) == 3)
            broker.kill()
            yield Heartbeat(time=3, agent="coder")

        with pytest.raises(BrokerAway, match="stopped answering after 3 actions were sent"):
            send_actions(Settings(broker=broker.address, partitions=1), actions())
