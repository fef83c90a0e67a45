"""Extracts from one span the fields that are scored."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from fleetpulse.schemas import span_attributes as ours
from fleetpulse.schemas.actions import MAX_NAME_CHARS
from fleetpulse.schemas.coercion import clean_name
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.rules import checked_time
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.otel import calls
from fleetpulse.streams.ingest.otel.answers import first_input, model_answer, run_answer
from fleetpulse.streams.ingest.otel.error_types import error_type
from fleetpulse.streams.ingest.otel.evaluations import verdicts
from fleetpulse.streams.ingest.otel.meaning import (
    MODEL_NAMES,
    OPERATION,
    TOOL_NAMES,
    first,
    meaning_of,
)
from fleetpulse.streams.ingest.otel.raw import Attributes, RawSpan
from fleetpulse.streams.ingest.otel.sdks.sdk import Meaning
from fleetpulse.streams.ingest.otel.signatures import signature
from fleetpulse.streams.ingest.otel.span import NS_PER_MS, UNKNOWN_SERVICE, UNNAMED_TOOL, Span
from fleetpulse.streams.ingest.outcomes import Judgement, judge

_SESSION_NAMES = ("session.id", "gen_ai.conversation.id")
_OWN_SETUP = ("llm.tools", "gen_ai.tool.definitions", "gen_ai.system_instructions")
_MAX_ENCLOSING = _MAX_DENIED = 32


def interpret(
    raw: RawSpan, settings: Settings, tenant: str, arrival_ms: int | None
) -> Iterator[Span]:
    """The span, and any that it stands in for. Raises Refused."""
    _check(raw, arrival_ms)
    raw, meaning = meaning_of(raw)
    yield (span := _extract(raw, meaning, settings, tenant))
    if meaning.fatal and span.parent_id:
        run = Meaning("run", None, None, meaning.ending, naming="stand_in")
        yield _extract(raw._replace(span_id=raw.parent_id, parent_id=b""), run, settings, tenant)


def service_of(resource: Attributes) -> str | None:
    return _name(["service.name"], resource)


def _extract(raw: RawSpan, meaning: Meaning, settings: Settings, tenant: str) -> Span:
    attributes, role = raw.attributes, meaning.role
    activity = attributes.get(OPERATION), meaning.tool
    writes_memory = any(each in settings.otel_memory_operations for each in activity)
    if writes_memory and role != "tool":
        role = "step"
    named = clean_name(meaning.agent or "") or None
    chosen = first(settings.otel_agent_attributes, attributes, raw.resource)
    tenant_names = (*settings.otel_tenant_attributes, "service.namespace")
    span = Span(
        trace_id=raw.trace_id,
        span_id=raw.span_id,
        parent_id=raw.parent_id if len(raw.parent_id) == 8 and any(raw.parent_id) else b"",
        start_ns=raw.start_ns if 0 < raw.start_ns <= raw.end_ns else raw.end_ns,
        end_ns=raw.end_ns,
        role=role,
        tenant=_within_limit("tenant", first(tenant_names, attributes, raw.resource) or tenant),
        ending=meaning.ending,
        service=service_of(raw.resource),
        tool=_short(meaning.tool) if role == "other" else None,
        has_run=meaning.has_run,
        verdicts=verdicts(raw, settings),
    )
    if not span.gives_actions:
        return span
    marked = first([ours.AGENT], attributes)
    if meaning.naming == "stand_in" and marked:
        named = marked
    agent = chosen or named or (None if role == "run" else marked)
    naming = "given" if agent and meaning.naming in ("service", "stand_in") else meaning.naming
    if role == "run" and not agent:
        agent = span.service or UNKNOWN_SERVICE
    run_id, enclosing = _lineage(raw, role == "run", named, meaning.lineage)
    denied = (_name(TOOL_NAMES, event) for event in calls.denials(raw) if role != "other")
    span = replace(
        span,
        agent_name=_within_limit("agent", agent) if agent else None,
        naming=naming,
        run_id=run_id,
        enclosing=enclosing,
        instance=_name(["service.instance.id"], raw.resource),
        version=_name(["service.version"], attributes, raw.resource),
        session=_name(_SESSION_NAMES, attributes),
        duration_ms=(span.end_ns - span.start_ns) // NS_PER_MS,
        tool=None,
        fingerprint=_fingerprint(raw)
        if meaning.has_run and not agent and role == "model"
        else None,
        writes_memory=writes_memory and not raw.failed,
        denied_tools=tuple(islice(filter(None, denied), _MAX_DENIED)),
        attended=meaning.attended,
        task=_hash(meaning.task) if meaning.task else None,
    )
    if role == "tool":
        return _as_tool_call(span, raw, meaning)
    if role in ("run", "model"):
        return _with_usage(span, raw, meaning, settings)
    return _under_its_link(span, raw) if role == "other" else span


def _as_tool_call(span: Span, raw: RawSpan, meaning: Meaning) -> Span:
    outcome = "denied" if meaning.denied else calls.call_outcome(raw, span.ending)
    if not outcome:
        return replace(span, role="step")
    tool = _short(meaning.tool) or UNNAMED_TOOL  # a span's own name may hold a prompt
    return replace(
        span,
        tool=tool,
        outcome=outcome,
        signature=signature(raw, tool, span.run_id),
        error_type=error_type(raw) if outcome == "error" else None,
    )


def _with_usage(span: Span, raw: RawSpan, meaning: Meaning, settings: Settings) -> Span:
    """A run or a model call."""
    outcome = calls.call_outcome(raw, span.ending)
    if span.role == "model" and not outcome:
        return replace(span, role="step")
    input_tokens, output_tokens = calls.tokens(raw)
    models = (_name([name], raw.attributes) for name in MODEL_NAMES)
    failed = raw.failed or outcome == "error"
    return replace(
        span,
        outcome=outcome or "ok",
        error_type=error_type(raw) if failed and outcome != "ok" else None,
        model=next((each for each in models if each not in (None, "unknown")), None),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        answer=_answer(raw, meaning, settings),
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


def _lineage(
    raw: RawSpan, is_run: bool, named: str | None, own: tuple[str, ...]
) -> tuple[int | None, tuple[int, ...] | None]:
    """The id of its run, and those of the runs around that."""
    attributes = raw.attributes
    # A run that the span processor did not recognise has the marks of the run around it.
    marked = (
        attributes.get(ours.RUN) == raw.span_id.hex()
        if is_run
        else ours.RUN in attributes and named in (None, first([ours.AGENT], attributes))
    )
    if marked:
        around = str(attributes.get(ours.ENCLOSING_RUNS) or "").split(",", _MAX_ENCLOSING)
        return _hash(attributes[ours.RUN]), tuple(map(_hash, filter(None, around)))
    if call_id := attributes.get("gen_ai.agent.call.id"):
        return _hash(call_id), None
    return (_hash(own[-1]), tuple(map(_hash, own[:-1]))) if own else (None, None)


def _answer(raw: RawSpan, meaning: Meaning, settings: Settings) -> Judgement | None:
    answer = meaning.answer or (run_answer if meaning.role == "run" else model_answer)(raw)
    return judge(answer, settings) if isinstance(answer, str) else answer


def _fingerprint(raw: RawSpan) -> int | None:
    attributes = raw.attributes
    own = [value for name, value in attributes.items() if name.startswith(_OWN_SETUP)]
    if attributes.get("llm.input_messages.0.message.role") in ("system", "developer"):
        own.append(first_input(attributes))
    return _hash((raw.resource.get("service.name"), *own)) if own else None


def _hash(value: object) -> int:
    return xxh3_64_intdigest(str(value).encode(errors="replace"))


def _within_limit(field: str, name: str) -> str:
    """The refusal does not quote the name: one so long may be a prompt in the wrong place."""
    if len(name) > MAX_NAME_CHARS:
        raise Refused("name_too_long", f"a span's {field} is over {MAX_NAME_CHARS} characters")
    return name


def _name(names: Iterable[str], *places: Mapping[str, object]) -> str | None:
    return _short(first(names, *places))


def _short(name: str | None) -> str | None:
    return name and name[:MAX_NAME_CHARS].strip()
