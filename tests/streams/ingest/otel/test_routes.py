"""gRPC, logs and the Collector's compressions, into a real worker."""

import json

import cramjam
import grpc
import pytest
import zstandard
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import set_span_in_context

from fleetpulse.streams.serve.http.bodies import unpack
from fleetpulse.streams.serve.http.rejection import Rejection
from fleetpulse.streams.tools.doctor.spans import check_spans
from fleetpulse.streams.tools.local.ports import free_port
from tests.support import spans
from tests.support.waiting import wait_for

PACKERS = [
    ("zstd", zstandard.compress),
    ("zstd", lambda data: zstandard.compress(data[:9]) + zstandard.compress(data[9:])),
    ("snappy", cramjam.snappy.compress_raw),
    ("snappy", cramjam.snappy.compress),
]
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@pytest.mark.parametrize(("encoding", "pack"), PACKERS)
def test_a_body_is_unpacked_within_its_limit(encoding, pack):
    data = b"".join(b"%d," % n for n in range(50_000))
    packed = bytes(pack(data))
    assert unpack(packed, encoding, len(data)) == data
    assert unpack(packed, encoding, len(data) - 1) is None
    assert unpack(packed, encoding, 1000) is None
    with pytest.raises(Rejection, match="cut short"):
        unpack(packed[:-5], encoding, len(data))


def test_the_sdks_grpc_exporters_logs_and_what_gives_no_action(cluster):
    port = free_port()
    worker = cluster.worker(grpc_port=port, token="key", otel_evaluations=("accuracy",))
    bearer = {"authorization": "Bearer key"}
    options = {"endpoint": f"127.0.0.1:{port}", "insecure": True, "headers": bearer}
    tracing, logging = (
        TracerProvider(shutdown_on_exit=False),
        LoggerProvider(shutdown_on_exit=False),
    )
    exporter = OTLPSpanExporter(**options, compression=grpc.Compression.Gzip)
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    logging.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(**options)))
    named = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "clerk"}
    (run := tracing.get_tracer("tests").start_span("run", attributes=named)).end()
    judged = {"gen_ai.evaluation.name": "accuracy", "gen_ai.evaluation.score.label": "fail"}
    logging.get_logger("tests").emit(context=set_span_in_context(run), attributes=judged)
    tracing.shutdown()
    logging.shutdown()

    def post(path, body):
        headers = bearer | {"Content-Type": "application/json", "Content-Encoding": "zstd"}
        packed = zstandard.compress(json.dumps(body).encode())
        assert worker.request("POST", path, packed, headers) == (200, b"{}")

    ids = f"{run.context.trace_id:032x}", f"{run.context.span_id:016x}"
    records = [spans.evaluation(*ids, "pass", run.end_time)] * 2
    records += [{"body": {"stringValue": spans.MARKER}}]
    post("/v1/logs", spans.logs(*records, resource={"service.name": "judge"}))
    post("/v1/traces", spans.request(spans.span(1, 0, 0, 1), resource={"service.name": 'w"eb'}))

    wanted = [
        'actions_total{kind="dispatch"} 1.0',
        'actions_total{kind="task"} 2.0',
        'spans_without_action_total{reason="no_evaluation",service="judge"} 1.0',
        r'spans_without_action_total{reason="no_agent",service="w\"eb"} 1.0',
    ]

    def exported():
        text = worker.request("GET", "/metrics", headers=bearer)[1].decode()
        return all(line in text for line in wanted)

    wait_for(exported, 30, "the counters")
    check = check_spans(worker.url, "key")
    assert check.status == "warning" and """w"eb (no agent's run or step: 1)""" in check.found
    topics = cluster.topics
    assert not any(spans.MARKER.encode() in r.value for r in cluster.records(*topics.inputs))

    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        for body, metadata, code in [
            (b"", [], grpc.StatusCode.UNAUTHENTICATED),
            (b"\xff\xff", list(bearer.items()), grpc.StatusCode.INVALID_ARGUMENT),
            (bytes(17 << 20), list(bearer.items()), grpc.StatusCode.RESOURCE_EXHAUSTED),
        ]:
            with pytest.raises(grpc.RpcError) as refusal:
                channel.unary_unary(EXPORT)(body, timeout=30, metadata=metadata)
            assert refusal.value.code() == code

    second = cluster.worker(wait=False, grpc_port=port)
    assert second.process.wait(60) == 1
    assert second.log().endswith("choose another --grpc-port.\n")
