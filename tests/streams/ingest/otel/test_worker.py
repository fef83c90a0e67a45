"""One real worker, fed by real agent SDKs, by plain HTTP and by the Collector's topic."""

import gzip
import json
import uuid
from contextlib import ExitStack, closing

import pytest
from google.rpc.status_pb2 import Status
from kafka import TopicPartition
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.topics import partition_counts
from tests.support import agents, spans
from tests.support.records import produce
from tests.support.spans import as_json, as_protobuf, run, step
from tests.support.waiting import wait_for
from tests.support.workers import Cluster, now_ms

JSON, PROTOBUF = "application/json", "application/x-protobuf"

PROGRAMS = {
    "pydantic-ai": ["with_pydantic_ai"],
    "pydantic-ai-processor": ["with_pydantic_ai", "processor"],
    "openai": ["with_openai_agents"],
    "openai-name-steps": ["with_openai_agents", "name-steps"],
    "openai-processor": ["with_openai_agents", "processor"],
    "langgraph": ["with_langgraph"],
    "langgraph-processor": ["with_langgraph", "processor"],
}
COMMON = {
    **dict.fromkeys(("clean", "recovered", "paused", "outer"), "clean"),
    **dict.fromkeys(("blocked", "inner"), "blocked"),
    "errored": "errored",
}
OPENAI = {
    **COMMON,
    **dict.fromkeys(("triage", "known"), "clean"),
    **dict.fromkeys(("expert", "guarded", "gagged"), "blocked"),
}
LANGGRAPH = COMMON | {"silent": "clean", "first": "blocked", "second": "clean", "third": "errored"}
EXPECTED = {
    "pydantic-ai": (COMMON, {"hung"}),
    "pydantic-ai-processor": (COMMON, {"hung", "stuck"}),
    "openai": (OPENAI, {"unnamed agent of shop", "known"}),
    "openai-name-steps": (OPENAI, {"hung", "known"}),
    "openai-processor": (OPENAI, {"hung", "known", "stuck"}),
    "langgraph": (LANGGRAPH, {"hung"}),
    "langgraph-processor": (LANGGRAPH, {"hung", "stuck", "LangGraph"}),
}


@pytest.fixture(scope="module")
def cluster(kafka, tmp_path_factory):
    prefix = f"test-{uuid.uuid4().hex[:12]}"
    settings = Settings(
        broker=kafka.address,
        prefix=prefix,
        partitions=2,
        otlp_topic=f"{prefix}.spans",
        silence_seconds=3,
        grace_seconds=1,
        import_grace_seconds=1,
        log_level="debug",
    )
    with closing(Cluster(settings, tmp_path_factory.mktemp("otel"))) as running:
        running.worker()
        yield running


@pytest.fixture(scope="module")
def agents_have_run(cluster):
    with ExitStack() as stack:
        running = []
        for tenant, (module, *arguments) in PROGRAMS.items():
            resource = {"service.namespace": tenant, "service.name": "shop", "service.version": "7"}
            process = agents.start(
                module, *arguments, endpoint=cluster.workers[0].url, resource=resource
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            running.append(process)
        assert [process.wait(180) for process in running] == [0] * len(running)
    cluster.settle()


def actions_of(cluster, tenant):
    records = cluster.records(cluster.topics.actions)
    actions = [ActionDecoder().decode(record.value, now_ms()) for record in records]
    return [each for each in actions if each.tenant == tenant]


def outcomes(cluster, tenant):
    found = [each for each in actions_of(cluster, tenant) if each.kind == "dispatch"]
    return sorted((each.agent, each.outcome) for each in found)


def post(cluster, body, content_type, **headers):
    headers = {"Content-Type": content_type, **headers}
    return cluster.workers[0].request("POST", "/v1/traces", body, headers)


def assert_nothing_leaked(cluster, marker):
    [worker] = cluster.workers
    records = cluster.records(*cluster.topics.all)
    assert not any(marker.encode() in (record.value or b"") for record in records)
    assert marker not in worker.log() + worker.get("/v1/scorecard") + worker.get("/metrics")


@pytest.mark.parametrize("tenant", PROGRAMS)
def test_a_real_sdk(cluster, agents_have_run, tenant):
    expected, hung = EXPECTED[tenant]
    assert outcomes(cluster, tenant) == sorted(expected.items())

    def states():
        cards = cluster.workers[0].scorecard()["tenants"][tenant]["agents"]
        return {name: card["liveness"]["state"] for name, card in cards.items()}

    wait_for(lambda: all(states().get(name) == "dormant" for name in hung), what="dormancy")
    assert states() == dict.fromkeys(expected, "idle") | dict.fromkeys(hung, "dormant")


@pytest.mark.parametrize("tenant", PROGRAMS)
def test_a_real_sdks_calls_name_their_runs(cluster, agents_have_run, tenant):
    expected, hung = EXPECTED[tenant]
    actions = [each for each in actions_of(cluster, tenant) if each.agent not in hung]
    assert all(each.instance and each.version == "7" for each in actions)
    ended = {(each.agent, each.run, each.trace) for each in actions if each.kind == "dispatch"}
    assert {(each.agent, each.run, each.trace) for each in actions} == ended
    assert len({name for _, name, _ in ended}) == len(expected.keys() - hung)

    calls = {(each.agent, each.tool): each for each in actions if each.kind == "tool_call"}
    assert [key for key, each in calls.items() if each.outcome != "ok"] == [("recovered", "flaky")]
    assert all(each.signature for each in calls.values() if each.outcome == "ok")
    causes = {each.error_type for each in actions if getattr(each, "outcome", None) == "errored"}
    assert causes == {None if "openai" in tenant else "RuntimeError"}


def test_no_prompt_of_a_real_sdk_leaks(cluster, agents_have_run):
    from tests.support.agents.common import MARKER

    assert_nothing_leaked(cluster, MARKER)


def test_answers_are_in_the_requests_encoding(cluster):
    resource = {"service.namespace": "http"}
    assert post(cluster, as_json(run(1, 0, 1), resource=resource), JSON) == (200, b"{}")
    mixed = (run(2, 0, 1, agent="other"), run(3, 0, 10**9), run(4, 0, 1, agent="x" * 201))
    status, body = post(cluster, as_json(*mixed, resource=resource), f"{JSON}; charset=utf-8")
    assert (status, json.loads(body)["partialSuccess"]["rejectedSpans"]) == (200, "2")
    packed = gzip.compress(as_protobuf(*mixed, resource=resource))
    status, body = post(cluster, packed, PROTOBUF, **{"Content-Encoding": "gzip"})
    receipt = ExportTraceServiceResponse.FromString(body)
    assert (status, receipt.partial_success.rejected_spans) == (200, 2)
    cluster.settle()
    assert outcomes(cluster, "http") == [("builder", "clean"), ("other", "clean")]


def test_bad_bodies_are_refused(cluster):
    assert post(cluster, b"{}", "text/plain")[0] == 415
    status, body = post(cluster, b'{"x":' + b"[" * 10**6, JSON)
    assert (status, "nested" in json.loads(body)["message"]) == (400, True)
    status, body = post(cluster, spans.MARKER.encode(), PROTOBUF)
    assert (status, "protobuf" in Status.FromString(body).message) == (400, True)
    bomb = gzip.compress(b"\0" * 2**25)
    status, body = post(cluster, bomb, PROTOBUF, **{"Content-Encoding": "gzip"})
    assert (status, "16 MiB" in Status.FromString(body).message) == (413, True)


def test_the_worker_creates_the_collectors_topic_and_reads_it(cluster):
    settings, resource = cluster.settings, {"service.namespace": "collector"}
    values = [
        as_protobuf(step(2, 1, 0, 1, agent=None, trace=9), resource=resource),
        spans.MARKER.encode(),
        as_json(run(1, 0, 2, {"final_result": "BLOCKED: no key"}, trace=9), resource=resource),
    ]
    group = f"{settings.prefix}.otlp"
    with admin_client(settings) as admin:
        counts = wait_for(lambda: partition_counts(admin, [settings.otlp_topic]))
        assert counts == {settings.otlp_topic: settings.partitions}
        produce(settings.broker, settings.otlp_topic, values)
        partitions = [TopicPartition(settings.otlp_topic, n) for n in range(settings.partitions)]

        def committed():
            offsets = admin.list_group_offsets({group: partitions})[group]
            return max(each.offset for each in offsets.values())

        wait_for(lambda: committed() == 3, what="the offsets to be committed")
    cluster.settle()
    assert outcomes(cluster, "collector") == [("builder", "blocked")]
    [letter] = cluster.dead_letters()
    assert (letter.topic, letter.offset, letter.value) == (settings.otlp_topic, 1, None)
    assert_nothing_leaked(cluster, spans.MARKER)
