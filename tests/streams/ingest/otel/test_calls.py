"""What is read from one tool or model span."""

import json

import pytest

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from tests.support.spans import (
    MARKER,
    OPENAI,
    as_json,
    as_protobuf,
    event,
    run,
    span,
    step,
    tool,
)
from tests.support.traces import TraceDriver


def first_action(each, **options):
    driver = TraceDriver(Settings())
    actions = driver.send(each, **options)
    assert MARKER.encode() not in b"".join(record.value for record in driver.log)
    return actions[0]


def failing(message=MARKER, raised=None):
    events = [event("exception", {"exception.type": str(raised), "exception.message": MARKER})]
    return {"status": {"code": 2, "message": message}, "events": events if raised else []}


def signature(arguments, result, values=None, trace=1):
    shown = {"input.value": arguments, "output.value": result} | (values or {})
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in shown.items()}
    return first_action(tool(2, 1, 0, 1, texts, trace=trace)).signature


@pytest.mark.parametrize(
    ("values", "fields", "expected"),
    [
        ({"error.type": "rate_limit_exceeded"}, failing(raised="Other"), "rate_limit_exceeded"),
        ({"error.type": 503}, failing(), "503"),
        ({"error.type": "_OTHER"}, failing(raised="ECONNRESET"), "ECONNRESET"),
        ({}, failing(raised="openai.APIStatusError"), "APIStatusError"),
        ({}, failing(raised="main.<locals>.Http2Error"), "Http2Error"),
        ({"http.response.status_code": 429}, failing(), "429"),
        ({}, failing(f"Error getting response: {{'error': 'Error code: 503 - {MARKER}'}}"), "503"),
        ({"http.response.status_code": 200}, failing(), None),
        ({"error.type": MARKER}, failing(raised="no such user"), None),
        ({"error.type": "sk_live_4eC39HqLyjWDarjtT1zdp7dc"}, failing(), None),
        ({"error.type": "a." * 10**5}, failing(), None),
    ],
)
def test_an_error_type_is_a_class_or_a_code(values, fields, expected):
    for each in (step(2, 1, 0, 1, values, **fields), tool(2, 1, 0, 1, values, **fields)):
        action = first_action(each)
        assert (action.outcome, action.error_type) == ("error", expected)
    assert first_action(run(1, 0, 1, values, **fields)).error_type == expected


def test_a_crashed_run_takes_the_error_of_its_last_model_call():
    spans = step(2, 1, 0, 1, **failing(raised="Timeout")), run(1, 0, 2, **failing())
    assert TraceDriver(Settings()).send(*spans)[1].error_type == "Timeout"


HANDLED = {"type": "tool", "data": {"tool_call_id": "c0", "status": "error"}}


@pytest.mark.parametrize(
    ("values", "fields", "expected"),
    [
        ({"gen_ai.tool.status": "error"}, {}, "error"),
        ({"output.value": json.dumps(HANDLED)}, {}, "error"),
        ({}, failing(raised="ToolInputGuardrailTripwireTriggered"), "denied"),
        ({}, failing(raised="langgraph.errors.ParentCommand"), "ok"),
        ({}, failing(raised="pydantic_ai.exceptions.ApprovalRequired"), None),
        ({}, failing(raised="langgraph.errors.GraphInterrupt"), None),
        ({"pydantic_ai.tool.deferral.name": "ApprovalRequired"}, {}, None),
        ({}, failing(raised="asyncio.exceptions.CancelledError"), None),
    ],
)
def test_a_tools_outcome(values, fields, expected):
    action = first_action(tool(2, 1, 0, 1, values, **fields))
    assert action.kind == ("tool_call" if expected else "heartbeat")
    assert getattr(action, "outcome", None) == expected


def test_a_call_that_a_person_rejected_in_the_openai_agents_sdk():
    rejected = failing("no: {'error': 'Call c0 was manually rejected by user.'}")
    (action,) = TraceDriver(Settings()).send(tool(2, 1, 0, 1, **rejected), scope=OPENAI)
    assert action.outcome == "denied"


def test_a_call_that_was_refused_approval_has_only_an_event():
    decision = {"gen_ai.tool.name": "deploy", "pydantic_ai.approval.approved": False}
    action = first_action(run(1, 0, 1, events=[event("pydantic_ai.approval.decision", decision)]))
    assert (action.tool, action.outcome) == ("deploy", "denied")


def test_a_spans_name_is_never_a_tools():
    values = {"openinference.span.kind": "TOOL", "agent.name": "builder"}
    nameless = span(2, 1, 0, 1, values, name=MARKER)
    assert first_action(nameless).tool == "unnamed"
    assert first_action(nameless, scope=OPENAI).kind == "heartbeat"  # a handoff


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"gen_ai.usage.prompt_tokens": 3, "gen_ai.usage.output_tokens": "4"}, (3, 4)),
        ({"llm.token_count.prompt": 3.0, "llm.token_count.completion": 0}, (3, 0)),
        ({"gen_ai.usage.input_tokens": -1, "gen_ai.usage.output_tokens": 2**62}, (None, None)),
    ],
)
def test_tokens(values, expected):
    action = first_action(step(2, 1, 0, 1, values))
    assert (action.input_tokens, action.output_tokens) == expected


def test_a_signature_covers_arguments_and_result_and_is_salted_by_the_run():
    signatures = [
        signature({"id": 1}, "a"),
        signature({"id": 2}, "a"),
        signature({"id": 1}, "b"),
        signature({"id": 1}, "a", trace=2),
        signature({"id": 1}, "a", {"gen_ai.agent.call.id": "x"}),
        signature({"id": 1}, "a", {"gen_ai.agent.call.id": "y"}),
    ]
    assert len(set(signatures)) == len(signatures)
    assert signature({"a": 1, "b": 2}, "a") == signature({"b": 2, "a": 1}, "a")


@pytest.mark.parametrize(
    "shown",
    [
        lambda n: ("{}", {"type": "tool", "data": {"content": "a", "id": n, "tool_call_id": n}}),
        lambda n: ({"type": "tool_call", "args": {}, "id": n}, "a"),
        lambda n: ({"input_str": "{}", "metadata": {"langgraph_step": n}}, "a"),
        lambda n: ("{}", f"content='a' name='search' tool_call_id='{n}'"),
        lambda n: ("{}", f"call_0000{n} gave a", {"gen_ai.tool.call.id": f"call_0000{n}"}),
    ],
)
def test_a_signature_leaves_out_the_calls_own_id(shown):
    assert signature(*shown("1")) == signature(*shown("2")) is not None


def test_a_call_that_is_not_shown_whole_has_no_signature():
    assert signature("__REDACTED__", "__REDACTED__") is None
    hidden = tool(2, 1, 0, 1)
    del hidden["attributes"][0]
    structured = tool(3, 1, 0, 1, {"gen_ai.tool.call.result": "ok"})
    structured["attributes"][0]["value"] = {"kvlistValue": {}}
    for encoding, encode in (("json", as_json), ("protobuf", as_protobuf)):
        spans = decode_spans(encode(hidden, structured), encoding, Settings()).spans
        assert [each.signature for each in spans] == [None, None]


def test_a_result_that_is_nested_to_any_depth_is_read():
    for depth in (*range(900, 1000, 3), 100_000):
        signature("{}", "[" * depth + "]" * depth)
