"""The actions that a span becomes, once its run is known."""

from collections.abc import Iterator
from typing import TypedDict

from fleetpulse.schemas.actions import (
    AgentAction,
    Dispatch,
    Heartbeat,
    MemoryWrite,
    ModelCall,
    Status,
    Task,
    ToolCall,
)
from fleetpulse.streams.ingest.otel.calls import CANCELLED, GUARDRAIL
from fleetpulse.streams.ingest.otel.span import Span
from fleetpulse.streams.ingest.otel.trace import Branch, OpenRun, Run
from fleetpulse.streams.ingest.outcomes import TURN_LIMIT, Judgement


class _Envelope(TypedDict):
    time: int
    tenant: str
    agent: str
    session: str | None
    run: str
    trace: str
    instance: str | None
    version: str | None
    attended: bool


def activity(span: Span, run: Run, time: int) -> Iterator[AgentAction]:
    """All that a span says but a run's end."""
    envelope = _envelope(span, run, time)
    if span.is_step:
        yield _step(span, envelope)
    for index, tool in enumerate(span.denied_tools):
        yield ToolCall(id=f"{span.id}:denied:{index}", tool=tool, outcome="denied", **envelope)
    if span.writes_memory:
        yield MemoryWrite(id=f"{span.id}:memory", **envelope)
    for index, verdict in enumerate(span.verdicts):
        yield Task(id=f"{span.id}:task:{index}", verdict=verdict, **envelope)


def judgement_of(span: Span, below: Branch) -> Judgement:
    said = below.last_model.answer if below.last_model else None
    stopped = said if said in (TURN_LIMIT, CANCELLED) else None
    ending = GUARDRAIL if below.tripped else span.ending
    return ending or stopped or span.answer or said or Judgement("clean")


def dispatch(span: Span, run: Run, below: Branch, judgement: Judgement) -> Dispatch:
    last_model = below.last_model
    error_type = span.error_type or (last_model.error_type if last_model else None)
    # Some SDKs' totals take in nested runs or earlier ones, so the model calls' sum is better.
    totals = not below.counts_tokens
    return Dispatch(
        id=span.id,
        outcome=judgement.outcome,
        reason=judgement.rule,
        model=span.model or (last_model.model if last_model else None),
        duration_ms=span.duration_ms,
        error_type=error_type if judgement.outcome == "errored" else None,
        input_tokens=span.input_tokens if totals else None,
        output_tokens=span.output_tokens if totals else None,
        **_envelope(span, run, span.time),
    )


def idle(span: Span, run: Run, time: int) -> Status:
    return Status(id=f"{span.id}:idle", state="idle", **_envelope(span, run, time))


def heartbeat(opened: OpenRun, cause: Span) -> Heartbeat:
    """For a run that goes on through a step that is not its own."""
    envelope = _envelope(opened.first, opened.run, cause.time)
    return Heartbeat(id=f"{cause.id}:{opened.run.name}", **envelope)


def _step(span: Span, envelope: _Envelope) -> AgentAction:
    if span.role == "start":
        return Status(id=span.id, state="working", **envelope)
    if span.role == "model":
        return ModelCall(
            id=span.id,
            outcome="error" if span.outcome == "error" else "ok",
            model=span.model,
            input_tokens=span.input_tokens,
            output_tokens=span.output_tokens,
            error_type=span.error_type if span.outcome == "error" else None,
            duration_ms=span.duration_ms,
            **envelope,
        )
    if span.tool:
        return ToolCall(
            id=span.id,
            tool=span.tool,
            outcome=span.outcome,
            signature=span.signature,
            error_type=span.error_type,
            duration_ms=span.duration_ms,
            **envelope,
        )
    return Heartbeat(id=span.id, **envelope)


def _envelope(span: Span, run: Run, time: int) -> _Envelope:
    return {
        "time": time,
        "tenant": run.agent.tenant,
        "agent": run.agent.name,
        "session": span.session,
        "run": run.name,
        "trace": span.trace_id.hex(),
        "instance": span.instance,
        "version": span.version,
        "attended": span.attended,
    }
