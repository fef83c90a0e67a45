"""`fleetpulse notify` and `fleetpulse mute` on a real broker."""

import signal
from contextlib import ExitStack
from dataclasses import replace

import pytest

from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.events import DORMANCY_TYPES, LATE_HEADER
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.notifier import NOTIFY_COMMAND
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support.notices import ending, event
from tests.support.waiting import wait_for
from tests.support.webhook import SECRET, Webhook
from tests.support.workers import Cluster, now_ms


@pytest.fixture
def start(tmp_path):
    """Starts a notifier. No secret may reach its log."""
    log = tmp_path / "notify.log"

    def start(settings, *hooks):
        urls = tuple(each.url for each in hooks)
        settings = replace(settings, notify_urls=urls, notify_wait_seconds=0.5, log_level="debug")
        environment, before = worker_environment(settings), start.log().count("Notifying")
        child = children.spawn(NOTIFY_COMMAND, stdout=file, stderr=file, env=environment)
        stack.callback(children.kill, child)
        wait_for(lambda: start.log().count("Notifying") == before + len(hooks), 60, "the notifier")
        return child

    start.log = log.read_text
    with log.open("ab") as file, ExitStack() as stack:
        yield start
    print(start.log())
    assert SECRET not in start.log() and "Traceback" not in start.log()


def publish(cluster, *transitions, headers=()):
    for topic in cluster.topics.events:
        records = [
            {"key": routing_key(t.tenant, t.agent), "value": encode_transition(t)}
            for t in transitions
            if (t.type in DORMANCY_TYPES) == (topic == cluster.topics.dormancy)
        ]
        if records:
            cluster.produce([each | {"headers": list(headers)} for each in records], topic)


def mute(settings, *arguments):
    return run(["mute", "--broker", settings.broker, "--prefix", settings.prefix, *arguments])


def test_a_webhook_that_fails_and_hangs_and_a_notifier_that_is_killed_lose_nothing(cluster, start):
    settings = cluster.settings
    ensure_topics(settings)
    with Webhook(500, "hang", "hang") as flaky, Webhook() as sound:
        notifier = start(settings, flaky, sound)
        outage = event("tenant.outage", now_ms(), None)
        failing = [event("agent.failing", outage.time, f"a{n}") for n in range(8)]
        routine = event("relevance.changed", now_ms())
        imported = event("w.low", now_ms() - DAY_MS, emitted=now_ms())
        publish(cluster, outage, *failing, routine, imported)
        sound.wait_for("Outage: acme")
        wait_for(lambda: flaky.attempts == 3, 60, "a request that hangs after one timed out")
        children.kill(notifier)

        silent = event("agent.dormant", now_ms() - DAY_MS, emitted=now_ms())
        publish(cluster, silent, headers=[(LATE_HEADER, b"1")])
        notifier = start(settings, flaky, sound)
        for hook in (flaky, sound):
            hook.wait_for("Dormant: builder in acme")
        notifier.send_signal(signal.SIGTERM)
        assert notifier.wait(30) == 0

        publish(cluster, *(ending(each, now_ms(), "w.steady") for each in (*failing, outage)))
        first = start(settings, flaky, sound)
        for hook in (flaky, sound):
            hook.wait_for("Resolved: Outage: acme")
        start(settings, sound)
        assert first.wait(30) == 1
        assert "Another notifier has taken over URL 2 (JSON)" in start.log()

        assert mute(settings, "--agent", "builder", "--for", "5s") == 0
        began = now_ms()
        publish(cluster, event("run.hung", now_ms()), event("run.hung", now_ms(), "other"))
        sound.wait_for("Hung: builder in acme")
        assert now_ms() - began > 4000
    told = ["Outage: acme", "Dormant: builder in acme", "Resolved: Outage: acme"]
    assert flaky.titles == told
    assert sound.titles[:3] == told
    assert sorted(sound.titles[3:]) == ["Hung: builder in acme", "Hung: other in acme"]


@pytest.mark.thorough
@pytest.mark.slow
def test_it_tells_when_nothing_watches_and_goes_on_after_kafka_is_back(start, prefix, tmp_path):
    with ExitStack() as stack:
        hook = stack.enter_context(Webhook())
        kafka = stack.enter_context(LocalKafka(tmp_path / "kafka"))
        cluster = Cluster(Settings(broker=kafka.address, prefix=prefix, partitions=1), tmp_path)
        stack.callback(cluster.close)
        worker = cluster.worker()
        start(cluster.settings, hook)
        publish(cluster, hung := event("run.hung", now_ms()))
        hook.wait_for("Hung: builder in acme")

        kafka.kill()
        assert "cannot reach Kafka" in hook.wait_for("fleetpulse is not watching", 120)["message"]
        kafka.start_node()
        hook.wait_for("Resolved: fleetpulse is not watching", 120)
        publish(cluster, ending(hung, now_ms(), "run.ended"))
        hook.wait_for("Resolved: Hung: builder in acme")
        worker.kill()
        wait_for(lambda: len(hook.messages) == 5, 120, "word of the worker")
    assert hook.messages[-1]["message"].startswith("No worker is running")
