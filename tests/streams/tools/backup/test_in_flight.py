"""What is on its way as a backup is taken reaches the new prefix, once and in order."""

from contextlib import contextmanager
from dataclasses import replace

from fleetpulse.schemas.actions import Dispatch, Heartbeat, ToolCall
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.streams.cli.main import run
from fleetpulse.streams.kafka.forgetting import Forget, send_forget
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.tools.backup.file import Record
from fleetpulse.streams.tools.backup.order import Unstored, in_order
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.notifier import NOTIFY_COMMAND
from fleetpulse.streams.tools.local.stack import worker_environment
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
