"""The actions that a span becomes, once its agent is known."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from fleetpulse.schemas.actions import Action, Dispatch, Heartbeat, MemoryWrite, Status, Task
from fleetpulse.schemas.vocabulary import AgentStatus
from fleetpulse.streams.ingest.otel.conventions import GUARDRAIL
from fleetpulse.streams.ingest.otel.span import NS_PER_MS, Agent, Span
from fleetpulse.streams.ingest.outcomes import Judgement


class _Envelope(TypedDict):
    time: int
    tenant: str
    agent: str
    session: str | None


def activity(span: Span, agent: Agent, time: int) -> Iterator[Action]:
    """The actions that show work, each of which restarts the agent's dormancy timer."""
    envelope = _envelope(span, agent, time)
    if span.is_step:
        yield Heartbeat(id=span.id, **envelope)
    if span.writes_memory:
        yield MemoryWrite(id=f"{span.id}:memory", **envelope)
    for index, verdict in enumerate(span.verdicts):
        yield Task(id=f"{span.id}:task:{index}", verdict=verdict, **envelope)


def status(span: Span, agent: Agent, time: int, state: AgentStatus) -> Status:
    return Status(id=f"{span.id}:{state}", state=state, **_envelope(span, agent, time))


def dispatch(run: Span, agent: Agent, parts: Sequence[Span]) -> Dispatch:
    """`parts` are the run's own spans, in the order of their ending."""
    last_model = next((part for part in reversed(parts) if part.role == "model"), None)
    # A failed tool is the agent's to recover from, even when a guardrail inside it tripped.
    tripped = any(part.ending == GUARDRAIL and part.role != "tool" for part in parts)
    judgement = (
        (GUARDRAIL if tripped else run.ending)
        or run.answer
        or (last_model.answer if last_model else None)
        or Judgement("clean")
    )
    return Dispatch(
        id=run.id,
        outcome=judgement.outcome,
        reason=judgement.rule,
        model=run.model or (last_model.model if last_model else None),
        duration_ms=(run.end_ns - run.start_ns) // NS_PER_MS,
        **_envelope(run, agent, run.time),
    )


def _envelope(span: Span, agent: Agent, time: int) -> _Envelope:
    return {"time": time, "tenant": agent.tenant, "agent": agent.name, "session": span.session}
