"""What one span means, by the GenAI and OpenInference conventions."""

from collections.abc import Iterable, Mapping
from itertools import accumulate, islice

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from fleetpulse.schemas import span_attributes as ours
from fleetpulse.schemas.actions import MAX_NAME_CHARS
from fleetpulse.schemas.coercion import clean_name
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.rules import checked_time
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.otel import calls
from fleetpulse.streams.ingest.otel.answers import model_answer, parse_json, run_answer
from fleetpulse.streams.ingest.otel.error_types import error_type
from fleetpulse.streams.ingest.otel.evaluations import verdicts
from fleetpulse.streams.ingest.otel.raw import RawSpan
from fleetpulse.streams.ingest.otel.signatures import signature
from fleetpulse.streams.ingest.otel.span import NS_PER_MS, Role, Span
from fleetpulse.streams.ingest.outcomes import Judgement, judge

_OPERATION, _KIND = "gen_ai.operation.name", "openinference.span.kind"
_STEPS: dict[object, Role] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "LLM"), "model"),
    **dict.fromkeys(("execute_tool", "TOOL"), "tool"),
    **dict.fromkeys(("embeddings", "retrieval", "EMBEDDING", "RETRIEVER", "RERANKER"), "step"),
}
_AGENT_NAMES = ("agent.name", "gen_ai.agent.name")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name")
_MODEL_NAMES = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "model_name")
_SESSION_NAMES = ("session.id", "gen_ai.conversation.id")
_OPENAI_AGENTS = "openinference.instrumentation.openai_agents"
_MAX_ENCLOSING = _MAX_DENIED = 32


def interpret(raw: RawSpan, settings: Settings, tenant: str, arrival_ms: int | None) -> Span:
    """Extract the fields that are scored, or raise Refused."""
    _check(raw, arrival_ms)
    attributes, metadata = raw.attributes, _metadata(raw)
    activity = (attributes.get(name) for name in (_OPERATION, *_TOOL_NAMES))
    writes_memory = any(each in settings.otel_memory_operations for each in activity)
    role = _role(raw, metadata, settings)
    if writes_memory and role != "tool":
        role = "step"
    named = _first(_AGENT_NAMES, attributes) or _node(metadata)
    agent = (
        _first(settings.otel_agent_attributes, attributes, raw.resource)
        or named
        or _first([ours.AGENT], attributes)
    )
    tenant_names = (*settings.otel_tenant_attributes, "service.namespace")
    run_id, enclosing = _lineage(raw, role, named, metadata)
    span = Span(
        trace_id=raw.trace_id,
        span_id=raw.span_id,
        parent_id=raw.parent_id if len(raw.parent_id) == 8 and any(raw.parent_id) else b"",
        start_ns=raw.start_ns if 0 < raw.start_ns <= raw.end_ns else raw.end_ns,
        end_ns=raw.end_ns,
        role=role,
        tenant=_within_limit("tenant", _first(tenant_names, attributes, raw.resource) or tenant),
        ending=calls.ending(raw),
        verdicts=verdicts(raw, settings),
    )
    if not span.gives_actions:
        return span
    has_run = not agent and raw.scope == _OPENAI_AGENTS
    denied = (_name(_TOOL_NAMES, event) for event in calls.denials(raw) if role != "other")
    span = replace(
        span,
        agent_name=_within_limit("agent", agent) if agent else None,
        run_id=run_id,
        enclosing=enclosing,
        service=_name(["service.name"], raw.resource),
        instance=_name(["service.instance.id"], raw.resource),
        version=_name(["service.version"], attributes, raw.resource),
        session=_name(_SESSION_NAMES, attributes),
        duration_ms=(span.end_ns - span.start_ns) // NS_PER_MS,
        has_run=has_run,
        fingerprint=_fingerprint(raw) if has_run and role == "model" else None,
        writes_memory=writes_memory and not raw.failed,
        denied_tools=tuple(islice(filter(None, denied), _MAX_DENIED)),
    )
    if role == "tool":
        return _as_tool_call(span, raw)
    if role in ("run", "model"):
        return _with_usage(span, raw, settings)
    return _under_its_link(span, raw) if role == "other" else span


def _as_tool_call(span: Span, raw: RawSpan) -> Span:
    tool, outcome = _name(_TOOL_NAMES, raw.attributes), calls.call_outcome(raw, span.ending)
    # The OpenAI Agents SDK's handoffs are TOOL spans too, of no tool.
    if not outcome or (not tool and raw.scope == _OPENAI_AGENTS):
        return replace(span, role="step")
    tool = tool or "unnamed"  # a span's own name may hold a prompt
    return replace(
        span,
        tool=tool,
        outcome=outcome,
        signature=signature(raw, tool, span.run_id),
        error_type=error_type(raw) if outcome == "error" else None,
    )


def _with_usage(span: Span, raw: RawSpan, settings: Settings) -> Span:
    """A run or a model call."""
    outcome = calls.call_outcome(raw, span.ending)
    if span.role == "model" and not outcome:
        return replace(span, role="step")
    input_tokens, output_tokens = calls.tokens(raw)
    failed = raw.failed or outcome == "error"
    return replace(
        span,
        outcome=outcome or "ok",
        error_type=error_type(raw) if failed and outcome != "ok" else None,
        model=_name(_MODEL_NAMES, raw.attributes),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        answer=_answer(raw, span.role, settings),
    )


def _under_its_link(evaluation: Span, raw: RawSpan) -> Span:
    """An evaluator with a trace of its own links to the span that it judges."""
    if not raw.link or (len(raw.link[0]), len(raw.link[1])) != (16, 8):
        return evaluation
    trace_id, parent_id = raw.link
    return replace(evaluation, trace_id=trace_id, parent_id=parent_id, own_trace_id=raw.trace_id)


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
    if raw.name == ours.START_SPAN:
        return "start"
    if step := _STEPS.get(operation) or _STEPS.get(kind):
        return step
    if kind == "AGENT" and "tool.name" in raw.attributes:
        return "tool"  # LangChain's instrumentation takes any name with "agent" in it for one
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


def _lineage(
    raw: RawSpan, role: Role, named: str | None, metadata: Mapping[str, object]
) -> tuple[int | None, tuple[int, ...] | None]:
    """The id of its run, and those of the runs around that."""
    attributes = raw.attributes
    # A run that the span processor did not recognise has the marks of the run around it.
    marked = (
        attributes.get(ours.RUN) == raw.span_id.hex()
        if role == "run"
        else ours.RUN in attributes and named in (None, _first([ours.AGENT], attributes))
    )
    if marked:
        around = str(attributes.get(ours.ENCLOSING_RUNS) or "").split(",", _MAX_ENCLOSING)
        return _hash(attributes[ours.RUN]), tuple(map(_hash, filter(None, around)))
    if call_id := attributes.get("gen_ai.agent.call.id"):
        return _hash(call_id), None
    if namespace := metadata.get("langgraph_checkpoint_ns"):
        *around, own = accumulate(str(namespace).split("|", _MAX_ENCLOSING), "{}|{}".format)
        return _hash(own), tuple(map(_hash, around))
    return None, None


def _answer(raw: RawSpan, role: Role, settings: Settings) -> Judgement | None:
    if role not in ("run", "model"):
        return None
    text = (run_answer if role == "run" else model_answer)(raw.attributes)
    return None if text is None else judge(text, settings)


def _fingerprint(raw: RawSpan) -> int | None:
    attributes = raw.attributes
    own = [value for name, value in attributes.items() if name.startswith("llm.tools.")]
    if attributes.get("llm.input_messages.0.message.role") in ("system", "developer"):
        own.append(attributes.get("llm.input_messages.0.message.content"))
    return _hash((raw.resource.get("service.name"), *own)) if own else None


def _hash(value: object) -> int:
    return xxh3_64_intdigest(str(value).encode(errors="replace"))


def _first(names: Iterable[str], *places: Mapping[str, object]) -> str | None:
    values = (place.get(name) for name in names for place in places)
    texts = (clean_name(str(value)) for value in values if isinstance(value, str | int))
    return next(filter(None, texts), None)


def _within_limit(field: str, name: str) -> str:
    """The refusal does not quote the name: one so long may be a prompt in the wrong place."""
    if len(name) > MAX_NAME_CHARS:
        raise Refused("name_too_long", f"a span's {field} is over {MAX_NAME_CHARS} characters")
    return name


def _name(names: Iterable[str], *places: Mapping[str, object]) -> str | None:
    name = _first(names, *places)
    return name and name[:MAX_NAME_CHARS].strip()
