"""A real OpenTelemetry Collector sends the recorded runs by every route at once."""

import json
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from http.client import HTTPConnection

import pytest

from fleetpulse.scorers.replay import replay
from fleetpulse.streams.tools.local import children
from fleetpulse.streams.tools.local.ports import free_port
from tests.support import spans
from tests.support.reading import read
from tests.support.recorded import SDKS, exported
from tests.support.waiting import wait_for
from tests.support.workers import Cluster

pytestmark = pytest.mark.timeout(1800)

HTTP = [("proto", each) for each in ("gzip", "zstd", "snappy", "x-snappy-framed")]
HTTP += [("json", "none")]
FILES = [("json", None), ("proto", None), ("json", "zstd"), ("proto", "zstd")]
KAFKA = ["otlp_proto", "otlp_json"]


def requests():
    """Each SDK's finished runs, as a tenant of its own."""
    for name in SDKS:
        for scenario in ("clean", "blocked", "failing-tool", "crash", "loop"):
            for line in exported(name, scenario):
                request = json.loads(line)
                for group in request["resourceSpans"]:
                    group["resource"]["attributes"] += spans.attributes({"service.namespace": name})
                yield request


def scores(tenants):
    """Steps are summed by tenant: a live loop is told before a span has named its agent."""
    runs, steps = {}, Counter()
    for tenant, each in tenants.items():
        for agent, card in each["agents"].items():
            if card["w"]:
                outcomes = [card["runs"][n] for n in ("clean", "blocked", "errored", "partial")]
                runs[tenant, agent] = outcomes, card["w"]["actions"]
            for tool, counts in (card["tools"] or {}).items():
                steps.update({(tenant, tool, name): count for name, count in counts.items()})
            steps.update(
                {(tenant, n): (card["tokens"] or {}).get(n, 0) for n in ("input", "output")}
            )
    return runs, +steps


@contextmanager
def collector(program, folder, exporters, logs):
    """Gives a function that posts to it. It flushes its queues as it stops."""
    port = free_port()
    pipelines = {"traces": list(exporters), "logs": logs}
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}},
        "exporters": exporters,
        "service": {
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": {k: {"receivers": ["otlp"], "exporters": v} for k, v in pipelines.items()},
        },
    }
    (folder / "collector.yaml").write_text(json.dumps(config))

    def post(signal, request):
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", f"/v1/{signal}", json.dumps(request), headers)
            response = connection.getresponse()
            assert response.status == 200, response.read()

    log = folder / "collector.log"
    with log.open("wb") as out:
        command = [str(program), "--config", str(folder / "collector.yaml")]
        process = children.spawn(command, stdout=out, stderr=out)
    try:
        wait_for(lambda: "Everything is ready" in log.read_text() or process.poll(), 60, "it")
        yield post
    finally:
        children.stop(process)
        print(log.read_text())


def test_every_route_gives_the_same_scores(collector_program, settings, tmp_path):
    settings = replace(settings, partitions=1, otel_evaluations=("*",), silence_seconds=0)
    sent = list(requests())
    clean = next(each for each in spans.spans_in(sent[0]))
    verdict = spans.logs(
        spans.evaluation(clean["traceId"], clean["spanId"], "fail", clean["endTimeUnixNano"]),
        resource={"service.namespace": SDKS[0]},
    )
    (tmp_path / "direct").write_text("\n".join(map(json.dumps, [*sent, verdict])))
    (tmp_path / "traces").write_text("\n".join(map(json.dumps, sent)))

    def from_file(path):
        actions, tally = read(path, settings=settings)
        assert not (tally.refused or tally.unreadable), path
        return scores(replay(actions, settings).tenants)

    # In order, as the SDKs sent them: a queue with several consumers would not keep that.
    ordered = {"sending_queue": {"enabled": False}, "timeout": "30s"}
    exporters, workers = {}, {}
    with ExitStack() as stack:

        def worker(route, **changes):
            own = replace(settings, prefix=f"{settings.prefix}-{len(workers)}")
            cluster = stack.enter_context(closing(Cluster(own, tmp_path)))
            workers[route] = cluster.worker(**changes)
            return workers[route]

        port = worker("otlp_grpc", grpc_port=free_port()).settings.grpc_port
        exporters["otlp_grpc"] = {"endpoint": f"127.0.0.1:{port}", "tls": {"insecure": True}}
        for encoding, compression in HTTP:
            url = worker(route := f"otlp_http/{encoding}-{compression}").url
            exporters[route] = {"endpoint": url, "encoding": encoding, "compression": compression}
        with_logs = list(exporters)
        for encoding in KAFKA:
            topic = f"{settings.prefix}.{encoding}"
            worker(route := f"kafka/{encoding}", otlp_topic=topic)
            traces = {"topic": topic, "encoding": encoding}
            exporters[route] = {"brokers": settings.brokers, "traces": traces}
        exporters = {route: each | ordered for route, each in exporters.items()}
        for encoding, compression in FILES:
            file = {"path": str(tmp_path / f"{encoding}-{compression}"), "format": encoding}
            exporters[f"file/{encoding}-{compression}"] = file | {"compression": compression}

        with collector(collector_program, tmp_path, exporters, with_logs) as post:
            for request in sent:
                post("traces", request)
            post("logs", verdict)

        expected = from_file(tmp_path / "traces")
        assert {tenant for tenant, _ in expected[0]} == set(SDKS)
        for encoding, compression in FILES:
            assert from_file(tmp_path / f"{encoding}-{compression}") == expected
        judged = replay(read(tmp_path / "direct", settings=settings)[0], settings).tenants
        for route, each in workers.items():
            wanted = scores(judged) if route in with_logs else expected
            with suppress(AssertionError):  # The next line shows the difference.
                wait_for(lambda w=each, s=wanted: scores(w.scorecard()["tenants"]) == s, 30)
            assert scores(each.scorecard()["tenants"]) == wanted, route
        task = 'fleetpulse_actions_total{kind="task"} 1.0'
        for route in with_logs:
            wait_for(lambda w=workers[route]: task in w.get("/metrics"), 60, route)
