"""Every kind of client on a strict broker, each with only the ACLs that the docs give it."""

import json
import subprocess
from contextlib import closing
from dataclasses import asdict, replace

from fleetpulse.schemas.actions import Dispatch, Heartbeat
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.client import Client, transitions
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.reading import read_dead_letters, read_transitions
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topic_configs import read_configs
from fleetpulse.streams.kafka.topics import partition_counts
from fleetpulse.streams.notify.watchdog import Watchdog
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.notifier import NOTIFY_COMMAND
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support.brokers.oauth import SECRET
from tests.support.brokers.strict import documented
from tests.support.obstacles import findings, wait_until_stopped_by
from tests.support.processes import FLEETPULSE
from tests.support.records import produce
from tests.support.spans import as_json, run
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook
from tests.support.workers import Cluster, now_ms

WORKER = ("A worker", "A worker with `otlp_topic`")
SENDER, TAIL, CONSUMER = "A sender", "`tail`", "`transitions()`"


def tour(strict, prefix, folder):
    root = replace(strict.root, prefix=prefix, otlp_topic=f"spans-{prefix}", silence_seconds=1)

    def user(name, *roles):
        return strict.user(f"{prefix}-{name}", root, documented(root, *roles))

    def first(records):
        with closing(records):
            return next(records)

    grants = documented(root, *WORKER)
    late = [grant for grant in grants if grant.resource == "TransactionalId"]
    own = strict.user(prefix, root, [grant for grant in grants if grant not in late])
    with closing(Cluster(root, folder)) as cluster:
        worker, topics = cluster.worker(wait=False, **asdict(own) | {"port": 0}), cluster.topics
        lack = f"lacks the ACL Write on TransactionalId {topics.agent_changelog}-0"
        wait_until_stopped_by(worker, lack)
        assert lack in findings(own)["acls"]
        strict.grant(prefix, late)
        worker.wait_ready()

        with admin_client(root) as admin:
            assert wait_for(lambda: partition_counts(admin, [root.otlp_topic])) == {
                root.otlp_topic: root.partitions
            }
            config = read_configs(admin, topics.changelogs)[topics.agent_changelog]
        assert config["cleanup.policy"] == "compact"
        assert config["message.timestamp.type"] == "LogAppendTime"
        assert "segment.bytes=52428800" in worker.log()

        sender = user("sender", SENDER)
        send_actions(sender, [Dispatch(time=now_ms(), agent="coder", outcome="blocked")])
        with Client(agent="coder", **_changed(sender)) as client:
            client.dispatch(outcome="blocked")
            assert client.flush(60)
        send_actions(sender, [Heartbeat(time=now_ms(), agent="quiet")])
        posted = json.dumps({"agent": "poster", "kind": "dispatch", "outcome": "clean"})
        assert worker.request("POST", "/v1/actions", posted)[0] == 202
        produce(root.broker, root.otlp_topic, [as_json(run(1, 0, 1))])
        # Its dead letter is far above the broker's own limit.
        cluster.produce([{"value": b"x" * 900_000}])

        def total():
            tenants = worker.scorecard()["tenants"]
            return (tenants.get("default", {}).get("dispatches") or {}).get("total")

        wait_for(lambda: total() == 4, what="every route's dispatch")
        wait_for(lambda: cluster.transitions("agent.dormant"), what="the dormancy")
        cluster.settle()
        committed = {each.id for each in cluster.transitions()}
        assert len(cluster.transitions("calibration.repeat_blocker")) == 1
        tail = user("tail", TAIL)
        assert first(read_transitions(tail, from_start=True)).id in committed
        assert first(read_dead_letters(tail, from_start=True)).truncated
        assert first(transitions("healer", **_changed(user("healer", CONSUMER)))).id in committed

        _notify_and_mute(user("notify", "`notify`"), user("mute", "`mute`"), worker, folder)

        assert set(findings(worker.settings)) <= {"dead letters", "java"}
        assert worker.stop() == 0
        worker.start()
        wait_for(lambda: total() == 4, what="the restored state")
        assert SECRET not in worker.log()
        assert "Traceback" not in worker.log()


def _notify_and_mute(notifying, muting, worker, folder):
    with Webhook() as hook, (folder / "notify.log").open("wb") as log:
        settings = replace(notifying, notify_urls=(hook.url,), notify_wait_seconds=0)
        environment = worker_environment(settings)
        notifier = children.spawn(NOTIFY_COMMAND, stdout=log, stderr=log, env=environment)
        try:
            command = [*FLEETPULSE, "mute", "--agent", "other"]
            subprocess.run(command, env=worker_environment(muting), check=True, cwd=folder)
            wait_for(lambda: "other" in worker.get("/v1/mutes"), what="the mute")
            wait_for(lambda: "Dormant" in str(hook.titles), what="a message")
        finally:
            children.kill(notifier)
    assert Watchdog(notifying)._trouble() is None


def _changed(settings):
    defaults = asdict(Settings())
    return {name: value for name, value in asdict(settings).items() if value != defaults[name]}
