"""The span feed on a real broker: it holds the watermarks, and an upgrade takes it up."""

import signal
import sys

from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.ingest.otel.records import pack
from fleetpulse.streams.kafka.topics import partition_for
from tests.support.scrapes import series
from tests.support.spans import START_MS, as_json, run, step
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

JSON = {"Content-Type": "application/json"}
# It joins the group as the last release did, with two stages.
WITHOUT_THE_TRACE_STAGE = """
from fleetpulse.streams.cli.main import main
from fleetpulse.streams.engine.faust_app import TransactionalApp as App

table, agent = App.Table, App.agent
App.Table = lambda app, name, **rest: None if name == "traces" else table(app, name, **rest)
App.agent = lambda app, topic: id if "span-feed" in topic.get_topic_name() else agent(app, topic)
main()
"""


def test_spans_that_wait_for_a_frozen_worker_are_not_silence(cluster):
    settings = {"session_timeout_seconds": 120, "silence_seconds": 3, "grace_seconds": 0}
    healthy, frozen = cluster.worker(**settings), cluster.worker(**settings)
    wait_for(
        lambda: len(healthy.partitions()) == len(frozen.partitions()) == 2, what="a share each"
    )
    own = healthy.partitions()
    agent = next(n for n in "abcdefgh" if partition_for(f"default/{n}".encode(), 4) in own)
    trace = next(n for n in range(1, 99) if partition_for(n.to_bytes(16), 4) not in own)

    def watermark():
        return series(healthy.get("/metrics"))["clock_timestamp_seconds", str(own[0])] * 1000

    cluster.settle()
    frozen.process.send_signal(signal.SIGSTOP)
    stopped = now_ms()
    wait_for(lambda: watermark() > stopped + 1000, what="a watermark that no span holds")

    at = (now_ms() - START_MS) / 1000
    working = f'{{"kind": "status", "state": "working", "agent": "{agent}", "time": {now_ms()}}}'
    spans = (
        step(2, 1, at, at + 1, agent=agent, trace=trace),
        run(1, at, at + 2, agent=agent, trace=trace),
    )
    assert healthy.request("POST", "/v1/traces", as_json(*spans), JSON)[0] == 200
    sent = now_ms()
    assert healthy.request("POST", "/v1/actions", working)[0] == 202
    wait_for(lambda: now_ms() > sent + 5000)
    assert watermark() <= sent
    frozen.process.send_signal(signal.SIGCONT)
    cluster.settle()
    assert cluster.transitions("agent.dormant") == []


def test_a_worker_that_is_killed_and_upgraded_at_once_reads_the_new_topics(cluster):
    command = [sys.executable, "-c", WITHOUT_THE_TRACE_STAGE, "worker"]
    earlier = cluster.worker(command=command, session_timeout_seconds=600)
    earlier.kill()
    records = pack(decode_spans(as_json(run(1, 0, 1)), "json", cluster.settings).spans)
    cluster.produce(
        [{"key": key, "value": value} for key, value in records], cluster.topics.span_feed
    )
    worker = cluster.worker(port=earlier.settings.port, session_timeout_seconds=600)
    cluster.settle()
    assert worker.scorecard()["tenants"]["default"]["dispatches"]["total"] == 1
