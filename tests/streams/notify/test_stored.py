"""Format 1 of the notifier's state and of mutes. The fixture is never made again."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from fleetpulse.schemas.mutes import Scope
from fleetpulse.schemas.times import HOUR_MS, MINUTE_MS
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.mutes import MuteReader
from fleetpulse.streams.notify.channel import Channel
from fleetpulse.streams.notify.stored import ChannelState
from fleetpulse.streams.notify.tracker import Tracker
from tests.support.actions import T0
from tests.support.notices import Listener, event

STORED = json.loads((Path(__file__).parents[2] / "fixtures" / "notify-v1.json").read_text())


def records(topic):
    return [
        SimpleNamespace(topic=topic, partition=0, offset=n, key=key.encode(), value=value.encode())
        for n, (key, value) in enumerate(STORED[topic])
    ]


@pytest.fixture
def state():
    return ChannelState(Channel("json://127.0.0.1/hook", 1).id_with("fleetpulse"))


def test_a_notifier_finishes_what_format_1_left(state):
    for record in records("notifications"):
        state.restore(record)
    assert state.position.offsets["fleetpulse.transitions"] == {0: 7, 1: 0}
    listener = Listener(T0 + 2 * MINUTE_MS)
    listener.tracker = Tracker(listener.settings, T0, state.conditions.values())
    resumed = event("agent.resumed", listener.now, "told", resolves="e0")
    assert sorted(listener.play(resumed, then_seconds=60)) == [
        "Hung: over in acme",
        "Low W: waiting in acme",
        "Resolved: Dormant: told in acme",
        "Resolved: Hung: over in acme",
    ]


def test_a_newer_format_is_refused(state):
    record = records("notifications")[-1]
    record.value = b"\x02" + record.value[1:]
    with pytest.raises(Failure, match="from a newer fleetpulse"):
        state.restore(record)


def test_mutes_of_format_1_hold():
    stored = records("mutes")
    mutes = MuteReader(SimpleNamespace(poll=lambda **_: {0: stored}), []).wait(0)
    assert mutes.covering("acme", "builder", "agent.dormant", T0).note == "moving house"
    assert [each.until for each in mutes.active(T0)] == [T0 + MINUTE_MS, T0 + HOUR_MS]
    assert stored[1].key == Scope(concern="w.low").key
