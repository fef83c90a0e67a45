"""Small OTLP requests. Ids are small numbers, and times are seconds after `START_MS`."""

import base64
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

START_MS = 1_700_000_000_000
MARKER = "okapi-91c4-private"
OPENAI = "openinference.instrumentation.openai_agents"


def attributes(values):
    kinds = {str: "stringValue", float: "doubleValue", int: "intValue", bool: "boolValue"}
    return [{"key": key, "value": {kinds[type(v)]: v}} for key, v in values.items()]


def span(id, parent, start, end, values=None, *, trace=1, **fields):
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "startTimeUnixNano": str(round(START_MS + start * 1000) * 10**6),
        "endTimeUnixNano": str(round(START_MS + end * 1000) * 10**6),
        "attributes": attributes({"input.value": MARKER, **(values or {})}),
        **fields,
    }


def run(id, start, end, values=None, *, agent="builder", parent=0, **fields):
    named = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": agent}
    return span(id, parent, start, end, named | (values or {}), **fields)


def step(id, parent, start, end, values=None, *, agent="builder", **fields):
    named = {"gen_ai.operation.name": "chat"} | ({"gen_ai.agent.name": agent} if agent else {})
    return span(id, parent, start, end, named | (values or {}), **fields)


def tool(id, parent, start, end, values=None, *, name="search", **fields):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return step(id, parent, start, end, named | (values or {}), **fields)


def event(name, values):
    return {"name": name, "attributes": attributes(values)}


def request(*spans, resource=None, scope="tests"):
    group = {
        "resource": {"attributes": attributes(resource or {})},
        "scopeSpans": [{"scope": {"name": scope}, "spans": list(spans)}],
    }
    return {"resourceSpans": [group]}


def as_json(*spans, **options):
    return json.dumps(request(*spans, **options)).encode()


def as_protobuf(*spans, **options):
    def with_base64_ids(each):
        ids = ("traceId", "spanId", "parentSpanId")
        return each | {key: base64.b64encode(bytes.fromhex(each[key])).decode() for key in ids}

    message = request(*map(with_base64_ids, spans), **options)
    return ParseDict(message, ExportTraceServiceRequest()).SerializeToString()


def spans_in(request):
    return [
        s for group in request["resourceSpans"] for x in group["scopeSpans"] for s in x["spans"]
    ]


def evaluation(trace_id, span_id, label, time_ns, values=None):
    """A log record, with its ids in hex."""
    result = {"gen_ai.evaluation.name": "accuracy", "gen_ai.evaluation.score.label": label}
    return {
        "traceId": trace_id,
        "spanId": span_id,
        "timeUnixNano": str(time_ns),
        "eventName": "gen_ai.evaluation.result",
        "attributes": attributes(
            result | {"gen_ai.evaluation.explanation": MARKER} | (values or {})
        ),
    }


def logs(*records, resource=None):
    group = {"resource": {"attributes": attributes(resource or {})}}
    return {"resourceLogs": [group | {"scopeLogs": [{"logRecords": list(records)}]}]}
