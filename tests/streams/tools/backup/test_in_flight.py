"""What is on its way as a backup is taken reaches the new prefix, once and in order."""

import json
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fleetpulse.schemas.actions import Dispatch, Heartbeat, ToolCall
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.creation import create_topics
from fleetpulse.streams.kafka.forgetting import Forget, send_forget
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topics import has_group, partition_counts
from fleetpulse.streams.tools.backup.file import Record
from fleetpulse.streams.tools.backup.order import Unstored, in_order
from fleetpulse.streams.tools.backup.restoring import restore
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.notifier import NOTIFY_COMMAND
from fleetpulse.streams.tools.local.stack import worker_environment
from tests.support import spans
from tests.support.waiting import wait_for
from tests.support.webhook import Webhook
from tests.support.workers import now_ms


def move(old, new, folder):
    for command, cluster in (("backup", old), ("restore", new)):
        where = "--broker", cluster.settings.broker, "--prefix", cluster.settings.prefix
        assert run([command, str(folder / "backup"), *where]) == 0


def runs(agent, outcome, count):
    return [Dispatch(time=now_ms(), agent=agent, outcome=outcome)] * count


def test_a_request_to_forget_parts_what_arrived_before_it_from_an_import_after_it():
    def action(source, arrival, time):
        return Unstored(Record(b"a", b"%d" % time), source, arrival, time)

    stray = Unstored(Record(b"a", None), 0, 20)
    request, other = stray._replace(forgets=True), Unstored(Record(b"b", b"b"), 0, 10)
    waiting = [action(0, 10, 8), other, request, action(1, 9, 7), action(1, 30, 1)]
    assert [each.value for each in in_order(waiting)] == [b"7", b"b", b"8", None, b"1"]
    waiting = [stray, action(0, 21, 5), action(1, 9, 7)]
    assert [each.value for each in in_order(waiting)] == [None, b"5", b"7"]


def test_an_agents_backlog_on_several_partitions_keeps_its_order(cluster, target, tmp_path):
    start = now_ms() - 100_000
    cluster.produce(
        {
            "value": encode_action(Dispatch(time=start + n, agent="a", outcome=outcome)),
            "partition": int(outcome == "clean"),
        }
        for n, outcome in enumerate(["clean"] * 84 + ["errored"] * 16)
    )
    move(cluster, target, tmp_path)
    target.worker()
    target.settle()
    assert [e.type for e in target.transitions("agent.failing", "agent.succeeding")] == [
        "agent.failing"
    ]


def test_the_last_reports_of_a_forgotten_name_count_though_it_has_returned(
    cluster, target, tmp_path
):
    worker = cluster.worker(checkpoint_seconds=3600)
    for count in (5, 50):
        call = ToolCall(time=now_ms(), agent="a", tool="sql", outcome="ok")
        send_actions(cluster.settings, [call] * count)
        cluster.settle()
    send_forget(cluster.settings, Forget("default", "a"))
    send_actions(cluster.settings, [Heartbeat(time=now_ms(), agent="a")])
    cluster.settle()
    worker.kill()
    move(cluster, target, tmp_path)
    worker = target.worker()
    target.settle()
    target.wait_out(8000, 60, "the tenants' reports")
    tenant = worker.scorecard()["tenants"]["default"]
    assert (tenant["tools"]["sql"]["calls"], tenant["agents"]["a"]["tools"]) == (55, None)


def test_the_new_relay_goes_on_where_the_old_one_was_and_open_traces_are_forgotten(
    cluster, target, tmp_path
):
    topic, end = f"{cluster.settings.prefix}.spans", (now_ms() - spans.START_MS) / 1000

    def export(*some):
        cluster.produce([{"value": spans.as_json(*some), "partition": 0}], topic)

    def names(worker):
        return set(worker.scorecard()["tenants"].get("default", {}).get("agents", ()))

    worker = cluster.worker(otlp_topic=topic)
    with admin_client(cluster.settings) as admin:
        wait_for(lambda: partition_counts(admin, [topic]), what="the Collector's topic")
        for n in range(1, 9):  # on several partitions of the span feed
            parent = spans.step(2, 1, end - 9, end - 8, agent="parent", trace=n)
            export(parent, spans.step(4, 3, end - 7, end - 6, agent="child", trace=n))
        group = cluster.topics.otlp_group

        def relayed():
            done = admin.list_group_offsets(group)[group] if has_group(admin, group) else {}
            return sum(each.offset for each in done.values())

        wait_for(lambda: relayed() == 8, what="the relay")
    cluster.settle()
    assert names(worker) == {"parent", "child"}
    worker.kill()
    send_forget(cluster.settings, Forget("default", "parent"))
    export(*(spans.step(5, 3, end - 2, end - 1, agent="child", trace=n) for n in range(1, 9)))
    export(spans.run(1, end - 1, end, agent="later", trace=9))
    move(cluster, target, tmp_path)

    worker = target.worker(otlp_topic=topic)
    wait_for(lambda: "later" in names(worker), what="the last export")
    target.settle()
    assert names(worker) == {"child", "later"}
    assert json.loads(worker.get("/v1/spans"))["services"][0]["spans"] == 9
    assert target.dead_letters() == []


def test_offsets_in_another_collectors_topic_are_not_carried_over(target, caplog):
    with admin_client(target.settings) as admin:
        create_topics(admin, target.settings, ["backed-up.spans"], 1)
        restore(target.settings, Path(__file__).parents[3] / "fixtures" / "backup-v1-relayed", None)
        assert not has_group(admin, target.topics.otlp_group)
    assert "'backed-up.spans' is not the one that was backed up" in caplog.text


def test_the_new_notifier_tells_what_the_old_one_had_not_read(cluster, target, tmp_path):
    @contextmanager
    def notifying(settings):
        settings = replace(settings, notify_urls=(webhook.url,), notify_wait_seconds=0.2)
        notifier = children.spawn(NOTIFY_COMMAND, env=worker_environment(settings))
        try:
            yield
        finally:
            children.stop(notifier, timeout_seconds=10)

    with Webhook() as webhook:
        worker = cluster.worker()
        with notifying(cluster.settings):
            send_actions(cluster.settings, runs("x", "errored", 8))
            wait_for(lambda: "Failing: x in default" in webhook.titles, what="the message")
        send_actions(cluster.settings, runs("x", "clean", 40) + runs("y", "errored", 8))
        cluster.settle()
        worker.stop()
        move(cluster, target, tmp_path)
        target.worker()
        with notifying(target.settings):
            wait_for(lambda: sum("Failing" in e for e in webhook.titles) == 3, what="two more")
    assert sorted(each for each in webhook.titles if "Failing" in each) == [
        "Failing: x in default",
        "Failing: y in default",
        "Resolved: Failing: x in default",
    ]
