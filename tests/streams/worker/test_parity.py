"""A stream gives what a file gives."""

import json
import subprocess

import pytest

from fleetpulse.schemas.encoding import action_to_json
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.parity import replayable, score_differences
from tests.support.programs import require
from tests.support.waiting import wait_for
from tests.support.workers import now_ms


def send_with_kcat(settings, actions):
    """librdkafka hashes keys its own way, so most records land on the wrong partition."""
    ensure_topics(settings)
    lines = b"".join(
        b"%s\t%s\n" % (action_key(action), json.dumps(action_to_json(action)).encode())
        for action in actions
    )
    topic = f"{settings.prefix}.actions"
    command = [require("kcat"), "-P", "-b", settings.broker, "-t", topic, "-K", "\t"]
    subprocess.run([*command, "-X", "enable.idempotence=true"], input=lines, check=True)


@pytest.fixture(scope="module")
def history():
    actions = simulate(seed=3, end_ms=now_ms() - 7_200_000, tenants=2, per_day=6)
    return actions, replayable(replay(actions, Settings(), at=now_ms()).transitions)


@pytest.mark.parametrize(
    "send", [send_actions, pytest.param(send_with_kcat, marks=pytest.mark.thorough)]
)
def test_a_fleet_of_110_days(cluster, settings, history, send):
    actions, expected = history
    send(settings, actions)
    worker = cluster.worker(grace_seconds=0, import_grace_seconds=0)
    cluster.settle()

    assert {"w.low", "w.governance", "agent.dormant"} <= {each.type for each in expected}
    wait_for(lambda: len(replayable(cluster.transitions())) >= len(expected), 20, "the deadlines")
    cluster.wait_out(7000, 60, "the held tool calls")  # A tenant holds them for 6 s, for order.
    cluster.settle()
    assert replayable(cluster.transitions()) == expected
    scorecard = worker.scorecard()
    assert not scorecard["partial"]
    assert score_differences(scorecard, actions, settings) == []
    assert cluster.dead_letters() == []
    repartitioned = [record for record in cluster.records(cluster.topics.actions) if record.headers]
    assert bool(repartitioned) == (send is send_with_kcat)
