"""What one span means, by the GenAI and OpenInference conventions."""

import re
from collections.abc import Iterable, Mapping

from fleetpulse.schemas.actions import MAX_NAME_CHARS
from fleetpulse.schemas.coercion import clean_name
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.rules import checked_time
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.otel.answers import model_answer, parse_json, run_answer
from fleetpulse.streams.ingest.otel.evaluations import verdicts
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.span import NS_PER_MS, Role, Span
from fleetpulse.streams.ingest.outcomes import Judgement, judge

GUARDRAIL = Judgement("blocked", "guardrail")

_OPERATION, _KIND = "gen_ai.operation.name", "openinference.span.kind"
_STEPS: dict[object, Role] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "embeddings", "retrieval"), "tool"),
    **dict.fromkeys(("TOOL", "EMBEDDING", "RETRIEVER", "RERANKER"), "tool"),
}
_AGENT_NAMES = ("agent.name", "gen_ai.agent.name")
_MODEL_NAMES = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "model_name")
_SESSION_NAMES = ("session.id", "gen_ai.conversation.id")
_OPENAI_AGENTS = "openinference.instrumentation.openai_agents"

# Exceptions that SDKs use for control flow. They are not failures.
_CONTROL_FLOW = {
    **dict.fromkeys(("GraphInterrupt", "NodeInterrupt"), Judgement("clean", "paused")),
    **dict.fromkeys(("ApprovalRequired", "CallDeferred"), Judgement("clean", "paused")),
    "ParentCommand": Judgement("clean", "handoff"),
}
_TRIPPED = re.compile(r"\w*guardrail ?tripwire ?triggered", re.IGNORECASE)


def interpret(raw: RawSpan, settings: Settings, tenant: str, arrival_ms: int | None) -> Span:
    """Extract the fields that are scored, or raise Refused."""
    _check(raw, arrival_ms)
    attributes, metadata = raw.attributes, _metadata(raw)
    activity = (attributes.get(name) for name in (_OPERATION, "gen_ai.tool.name", "tool.name"))
    writes_memory = any(each in settings.otel_memory_operations for each in activity)
    role = "tool" if writes_memory else _role(raw, metadata, settings)
    agent = (
        _first(settings.otel_agent_attributes, attributes, raw.resource)
        or _first(_AGENT_NAMES, attributes)
        or _node(metadata)
    )
    tenant_names = (*settings.otel_tenant_attributes, "service.namespace")
    run_id = attributes.get("gen_ai.agent.call.id") or metadata.get("langgraph_checkpoint_ns")
    nameless = not agent and raw.scope == _OPENAI_AGENTS
    return Span(
        trace_id=raw.trace_id,
        span_id=raw.span_id,
        parent_id=raw.parent_id if len(raw.parent_id) == 8 and any(raw.parent_id) else b"",
        start_ns=raw.start_ns if 0 < raw.start_ns <= raw.end_ns else raw.end_ns,
        end_ns=raw.end_ns,
        role=role,
        tenant=_within_limit("tenant", _first(tenant_names, attributes, raw.resource) or tenant),
        agent_name=_within_limit("agent", agent) if agent else None,
        run_id=hash(str(run_id)) if run_id else None,
        session=_shortened(_first(_SESSION_NAMES, attributes)),
        model=_shortened(_first(_MODEL_NAMES, attributes)),
        ending=_ending(raw),
        answer=_answer(raw, role, settings),
        verdicts=verdicts(raw, settings),
        writes_memory=writes_memory and not raw.failed,
        fallback_name=_fallback_name(raw) if nameless else None,
        fingerprint=_fingerprint(raw) if nameless and role == "model" else None,
    )


def _check(raw: RawSpan, arrival_ms: int | None) -> None:
    if len(raw.trace_id) != 16 or len(raw.span_id) != 8:
        raise Refused("invalid_value", "a span needs a trace id of 16 bytes and a span id of 8")
    if not raw.end_ns:
        raise Refused("missing_field", "a span has no end time")
    if not 0 < raw.end_ns < 2**64:
        raise Refused("invalid_value", "a span's end time is out of range")
    checked_time(raw.end_ns // NS_PER_MS, arrival_ms)


def _role(raw: RawSpan, metadata: Mapping[str, object], settings: Settings) -> Role:
    operation, kind = raw.attributes.get(_OPERATION), str(raw.attributes.get(_KIND)).upper()
    if step := _STEPS.get(operation) or _STEPS.get(kind):
        return step
    if node := _node(metadata):
        # All that runs inside a node has its metadata, with the node's namespace as its own.
        inside = metadata.get("checkpoint_ns", "") == metadata.get("langgraph_checkpoint_ns")
        return "run" if clean_name(raw.name) == node and not inside else "other"
    if operation == "invoke_agent" or kind == "AGENT":
        custom = settings.otel_agent_attributes
        named = _first((*custom, *_AGENT_NAMES), raw.attributes)
        # An unnamed OpenInference AGENT is a whole workflow, whatever its resource is called.
        if named or (operation and _first(custom, raw.resource)):
            return "run"
    return "other"


def _metadata(raw: RawSpan) -> Mapping[str, object]:
    metadata = parse_json(raw.attributes.get("metadata"))
    return metadata if isinstance(metadata, dict) else {}


def _node(metadata: Mapping[str, object]) -> str | None:
    node = _first(["langgraph_node"], metadata)
    return None if node in ("__start__", "__end__") else node


def _ending(raw: RawSpan) -> Judgement | None:
    raised = [
        str(event.attributes.get("exception.type")).rpartition(".")[2]
        for event in raw.events
        if event.name == "exception"
    ]
    if raw.failed and any(_TRIPPED.match(text[:200]) for text in (raw.status_message, *raised)):
        return GUARDRAIL
    if raised and raised[-1] in _CONTROL_FLOW:
        return _CONTROL_FLOW[raised[-1]]
    return Judgement("errored", "span_status") if raw.failed else None


def _answer(raw: RawSpan, role: Role, settings: Settings) -> Judgement | None:
    if role not in ("run", "model"):
        return None
    text = (run_answer if role == "run" else model_answer)(raw.attributes)
    return None if text is None else judge(text, settings)


def _fallback_name(raw: RawSpan) -> str:
    service = _first(["service.name"], raw.resource) or "unknown_service"
    return f"unnamed agent of {service}"[:MAX_NAME_CHARS].strip()


def _fingerprint(raw: RawSpan) -> int | None:
    attributes = raw.attributes
    own = [value for name, value in attributes.items() if name.startswith("llm.tools.")]
    if attributes.get("llm.input_messages.0.message.role") in ("system", "developer"):
        own.append(attributes.get("llm.input_messages.0.message.content"))
    return hash((raw.resource.get("service.name"), *own)) if own else None


def _first(names: Iterable[str], *places: Mapping[str, object]) -> str | None:
    values = (place.get(name) for name in names for place in places)
    texts = (clean_name(str(value)) for value in values if isinstance(value, str | int))
    return next(filter(None, texts), None)


def _within_limit(field: str, name: str) -> str:
    """The refusal does not quote the name: one so long may be a prompt in the wrong place."""
    if len(name) > MAX_NAME_CHARS:
        raise Refused("name_too_long", f"a span's {field} is over {MAX_NAME_CHARS} characters")
    return name


def _shortened(name: str | None) -> str | None:
    return name and name[:MAX_NAME_CHARS].strip()
