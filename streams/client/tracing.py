"""An OpenTelemetry span processor that reports each run's start. It needs `opentelemetry-sdk`.

    provider.add_span_processor(RunStartProcessor(provider))

A span is exported when it ends, so a run that hangs in its first call exports nothing. This ends
an empty child span as soon as a run begins, which the provider's own exporter sends. It also
marks every span below with the run and its agent. It adds names and ids, and no content.
"""

import inspect
import logging
import weakref
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor, TracerProvider
from opentelemetry.trace import set_span_in_context

from fleetpulse.schemas import langgraph
from fleetpulse.schemas import span_attributes as ours

log = logging.getLogger(__name__)

_SCOPE = "fleetpulse"
_LANGCHAIN = "openinference.instrumentation.langchain"
_OPENAI_AGENTS = "openinference.instrumentation.openai_agents"
_SMOLAGENTS = "openinference.instrumentation.smolagents"
_INVOKE = "invoke_agent "
_AGENT_NAMES = ("agent.name", "gen_ai.agent.name", "graph.node.id")
_SESSION_NAMES = ("session.id", "gen_ai.conversation.id")
_MAX_ENCLOSING = 32


class _Place(NamedTuple):
    scope: str
    runs: tuple[str, ...] = ()
    """The ids of the runs that the span is in, nearest first."""
    marks: Mapping[str, Any] = {}


class RunStartProcessor(SpanProcessor):
    """Knows the runs of LangGraph, smolagents, the OpenAI Agents SDK and the conventions.

    `attributes` are copied from a run's span to all below it. Name those of the settings
    `otel_tenant_attributes` and `otel_agent_attributes` that only the run's span has.
    """

    def __init__(self, provider: TracerProvider, attributes: Iterable[str] = ()) -> None:
        self._tracer = provider.get_tracer(_SCOPE)
        self._copied = tuple(attributes)
        self._places: dict[int, _Place] = {}
        """By span id, for as long as the span exists: a child may start after its parent's end."""

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        scope = span.instrumentation_scope.name if span.instrumentation_scope else ""
        if scope == _SCOPE:
            return
        try:
            self._mark(span, scope)
        except Exception as error:  # The agent must not fail for its monitor's sake.
            _warn_once(f"A run's start could not be reported: {type(error).__name__}.")

    def _mark(self, span: Span, scope: str) -> None:
        span_id, own = span.context.span_id, span.attributes or {}
        parent = self._places.get(span.parent.span_id if span.parent else 0, _Place(""))
        place = parent._replace(scope=scope)
        if agent := _agent_of(span, scope, parent.scope):
            run, enclosing = f"{span_id:016x}", parent.runs[:_MAX_ENCLOSING]
            marks = {**parent.marks, **{name: own[name] for name in self._copied if name in own}}
            marks |= {ours.AGENT: agent, ours.RUN: run, ours.ENCLOSING_RUNS: ",".join(enclosing)}
            place = _Place(scope, (run, *enclosing), marks)
        self._places[span_id] = place
        weakref.finalize(span, self._places.pop, span_id, None)
        span.set_attributes({name: value for name, value in place.marks.items() if name not in own})
        if agent:
            session = {name: own[name] for name in _SESSION_NAMES if name in own}
            self._tracer.start_span(
                ours.START_SPAN,
                set_span_in_context(span),
                attributes={**place.marks, **session},
                start_time=span.start_time,
            ).end(span.start_time)


def _agent_of(span: Span, scope: str, parent_scope: str) -> str | None:
    """The agent's name, if the span is a run."""
    if scope == _LANGCHAIN:
        return _langgraph_run(span.name)
    attributes = span.attributes or {}
    is_agent = attributes.get("openinference.span.kind") == "AGENT"
    if scope == _OPENAI_AGENTS:
        return span.name if is_agent and parent_scope == scope else None  # or the whole workflow
    if scope == _SMOLAGENTS:
        return span.name.removesuffix(".run") if is_agent else None
    if span.name.startswith(_INVOKE) and not attributes:  # Some set them only after the start.
        return span.name.removeprefix(_INVOKE)
    name = next(filter(None, map(attributes.get, _AGENT_NAMES)), None)
    is_run = is_agent or attributes.get("gen_ai.operation.name") == "invoke_agent"
    return str(name) if name and is_run else None


def _langgraph_run(name: str) -> str | None:
    """OpenInference sets attributes only at a span's end, so ask the call that is starting it."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "_start_trace":
        frame = frame.f_back
    if frame is None:
        _warn_once("This LangChain instrumentation is not known, so runs' starts go unreported.")
        return None
    metadata = frame.f_locals["run"].extra.get("metadata") or {}
    return name if langgraph.is_run(name, metadata) else None


@cache
def _warn_once(message: str) -> None:
    log.warning(message)
