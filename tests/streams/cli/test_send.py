from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest
from kafka import KafkaConsumer, TopicPartition

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.topics import Topics
from tests.support.transcripts import call, jsonl, result


def test_send_orders_by_time_and_drops_repeats(
    settings: Settings, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    late = [call("late"), result("late", "Ok", at=50)]
    (tmp_path / "a").write_bytes(jsonl(*late, call("early"), result("early", "Ok", at=5)))
    (tmp_path / "resumed").write_bytes(jsonl(*late))
    flags = ["--broker", settings.broker, "--prefix", settings.prefix, "--partitions", "1"]

    assert run(["send", "--sub-agents-only", str(tmp_path), *flags]) == 0

    assert "Sent 2 actions" in capsys.readouterr().err
    consumer = KafkaConsumer(
        bootstrap_servers=settings.broker, auto_offset_reset="earliest", consumer_timeout_ms=20_000
    )
    with closing(consumer):
        consumer.assign([TopicPartition(Topics(settings.prefix).actions, 0)])
        sent = [ActionDecoder().decode(r.value, r.timestamp) for r in islice(consumer, 2)]
    assert [(action.id, action.attended) for action in sent] == [("early", True), ("late", True)]


def test_strict_sends_nothing_when_a_line_is_refused(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("fleetpulse.streams.cli.send.send_actions", lambda *_: pytest.fail("sent"))
    (tmp_path / "a").write_bytes(b"oops\n" + jsonl(call("t1"), result("t1", "Ok")))
    assert run(["send", str(tmp_path), "--strict"]) == 1
