"""The spans of one trace that have arrived so far."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from fleetpulse.streams.ingest.otel.span import Agent, Span

_MAX_DEPTH = 100  # Parent ids can form a cycle.

RunKey = tuple[Agent, int | None]
"""An agent and a `run_id`: all that a step knows about its run."""


@dataclass(slots=True, eq=False)
class Trace:
    spans: dict[bytes, Span] = field(default_factory=dict)
    children: dict[bytes, list[Span]] = field(default_factory=dict)
    ended: dict[RunKey, Span] = field(default_factory=dict)
    """The latest run that has ended."""
    opened: set[RunKey] = field(default_factory=set)
    guess: Agent | None = None
    """The agent that was reported as working, after steps had waited too long for their run."""

    def add(self, span: Span) -> None:
        if span.span_id not in self.spans:
            self.spans[span.span_id] = span
            self.children.setdefault(span.parent_id, []).append(span)

    def run_of(self, span: Span) -> Span | None:
        """The nearest run above a span, if it and all between them have arrived."""
        for _ in range(_MAX_DEPTH):
            if not (parent := self.spans.get(span.parent_id)) or parent.role == "run":
                return parent
            span = parent
        return None

    def ended_run_of(self, step: Span, key: RunKey) -> Span | None:
        """The run of a named step, if the step has come too late for it."""
        if (run := self.ended.get(key)) and step.start_ns < run.end_ns:
            return run
        run = self.run_of(step)
        ended = self.ended.get((run.agent, run.run_id)) if run and run.agent else None
        return run if run and ended and ended.end_ns >= run.end_ns else None

    def parts_of(self, run: Span) -> Iterator[Span]:
        """All below a run, short of the runs nested in it."""
        parents, seen = [run.span_id], {run.span_id}
        while parents:
            for child in self.children.get(parents.pop(), ()):
                if child.role != "run" and child.span_id not in seen:
                    seen.add(child.span_id)
                    parents.append(child.span_id)
                    yield child

    def unattributed(self) -> list[Span]:
        """The spans that would give actions, if their agent were known."""
        nameless = (span for span in self.spans.values() if span.gives_actions and not span.agent)
        return [span for span in nameless if not self.run_of(span)]

    @property
    def has_ended(self) -> bool:
        """Whether the root has arrived."""
        return b"" in self.children
