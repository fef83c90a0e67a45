"""The span processor, on spans made by hand. The real SDKs are in `ingest/otel/test_worker.py`."""

import gc
import subprocess
import sys

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from opentelemetry.trace import set_span_in_context

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.client.tracing import RunStartProcessor
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.ingest.otel.records import pack
from tests.support.spans import MARKER
from tests.support.traces import TraceDriver

CHAT = {"gen_ai.operation.name": "chat"}


def agent(name, **values):
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **values}


class Traced:
    def __init__(self, attributes=(), **options):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider(**options)
        self.processor = RunStartProcessor(self.provider, attributes)
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.provider.add_span_processor(self.processor)

    def start(self, attributes, parent=None, scope="tests"):
        context = parent and set_span_in_context(parent)
        return self.provider.get_tracer(scope).start_span(MARKER, context, attributes=attributes)

    def actions(self, **changes):
        driver = TraceDriver(Settings(**changes))
        request = encode_spans(self.exporter.get_finished_spans()).SerializeToString()
        driver.append(pack(decode_spans(request, "protobuf", driver.settings).spans))
        return driver.commit()


def test_a_start_is_exported_at_once_and_holds_no_content():
    traced = Traced()
    run = traced.start(agent("builder", prompt=MARKER))
    [start] = traced.exporter.get_finished_spans()
    assert MARKER not in start.to_json()
    [working] = traced.actions()
    assert (working.agent, working.state) == ("builder", "working")
    run.end()
    assert [each.run for each in traced.actions()] == [working.run] * 3


def test_a_step_is_named_after_its_own_run_even_once_its_parent_has_ended():
    traced = Traced(attributes=["team"])
    inner = traced.start(agent("inner"), traced.start(agent("outer", team="red")))
    turn = traced.start({}, inner)
    turn.end()
    traced.start(CHAT, turn).end()
    actions = traced.actions(otel_tenant_attributes=("team",))
    found = [(each.tenant, each.agent, each.kind) for each in actions if each.kind != "heartbeat"]
    assert found == [
        ("red", "outer", "status"),
        ("red", "inner", "status"),
        ("red", "inner", "model_call"),
    ]


def test_a_run_that_is_named_only_at_its_end_is_not_the_one_around_it():
    traced = Traced()
    inner = traced.start({}, outer := traced.start(agent("outer")))
    inner.set_attributes(agent("inner"))
    inner.end()
    outer.end()
    runs = {each.agent: each.run for each in traced.actions() if each.kind == "dispatch"}
    assert runs["outer"] == traced.actions()[0].run != runs["inner"]


def test_a_trace_that_is_not_sampled_stays_so():
    traced = Traced(sampler=ALWAYS_OFF)
    traced.start(agent("builder")).end()
    assert not traced.exporter.get_finished_spans()


def test_nothing_is_kept_of_a_span_that_never_ends():
    traced = Traced()
    traced.start(CHAT, traced.start(agent("builder")))
    gc.collect()
    assert not traced.processor._places


def test_an_instrumentation_that_has_changed_is_logged_and_breaks_nothing(caplog):
    Traced().start({}, scope="openinference.instrumentation.langchain").end()
    assert "go unreported" in caplog.text


def test_the_client_does_not_need_the_sdk():
    code = "import sys, fleetpulse.streams.client; print('opentelemetry.sdk' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
