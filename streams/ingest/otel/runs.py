"""Which run a span belongs to, and which runs enclose it, before their spans have arrived."""

import re
from operator import attrgetter

from fleetpulse.streams.ingest.otel.span import Agent, Span
from fleetpulse.streams.ingest.otel.trace import Branch, EndedRun, OpenRun, Run, Trace, run_name

_SEPARATORS = re.compile(r"[-_ ]")


def is_run(span: Span, below: Branch) -> bool:
    """Whether a span that may be a run is one, given what came below it."""
    if span.naming == "if_expected":
        return below.expects_run
    return span.naming in ("given", "stand_in") or below.stepped or not below.inner


def traced_twice(trace: Trace, span: Span, agent: Agent, below: Branch) -> EndedRun | None:
    """The run that it only wraps, or is wrapped by, if that bears the same name."""
    twin = (None if below.stepped else below.inner) or trace.ended.get(span.parent_id)
    if not twin or twin.run.agent.tenant != agent.tenant:
        return None
    names = {_SEPARATORS.sub("", each.name) for each in (twin.run.agent, agent)}
    return twin if len(names) == 1 else None


def name_by_id(trace: Trace, span: Span, run_id: int) -> str:
    before = trace.attempts.get(run_id)
    return run_name(span.trace_id, before.run.name if before else run_id)


def ended_run_of(trace: Trace, span: Span, top: bytes) -> EndedRun | None:
    """The run of a span that has come too late for it."""
    if ended := trace.ended.get(top):
        return ended
    ended = None if span.run_id is None else trace.attempts.get(span.run_id)
    return ended if ended and span.start_ns < ended.end_ns else None


def open_run_of(trace: Trace, span: Span, agent: Agent, top: bytes) -> OpenRun | None:
    own = [each for each in trace.open if each.run.agent == agent]
    if span.run_id is not None:
        return next((each for each in own if each.first.run_id == span.run_id), None)
    if same := next((each for each in own if top in (each.under, each.turn)), None):
        return same
    # A new parent is a new turn, of the run whose last turn had just ended, or else a new run.
    resting = (each for each in own if each.turn is None and each.stepped_ns <= span.start_ns)
    return max(resting, key=attrgetter("stepped_ns"), default=None)


def twin_of(trace: Trace, opened: OpenRun) -> OpenRun | None:
    """Another open run that has turned out to be the same one."""
    peers = (each for each in trace.open if each.run.agent == opened.run.agent)
    same = (each for each in peers if opened.under in (each.under, each.turn))
    return next((each for each in same if each is not opened), None)


def ended_by(trace: Trace, span: Span, childless: bool) -> list[OpenRun]:
    """The open runs that a run's span ends, its own first. Steps may bear other names than it."""
    found = [
        each
        for each in trace.open
        if each.under == span.span_id
        or (span.run_id is not None and each.first.run_id == span.run_id)
    ]
    if childless:
        # No child has come, so the spans between it and its steps were lost or filtered out.
        found += [
            each
            for each in trace.open
            if each.first.run_id is None
            and each.run.agent == span.agent
            and span.start_ns <= each.first.start_ns <= span.end_ns
        ]
    return sorted(
        found, key=lambda it: (it.run.agent != span.agent, it.first.run_id != span.run_id)
    )


def judged_by(trace: Trace, evaluation: Span, agent: Agent, top: bytes) -> Run:
    """The run that an evaluation on a span of its own is about."""
    if ended := trace.ended.get(top):
        return Run(agent, ended.run.name)
    if opened := open_run_of(trace, evaluation, agent, top):
        return opened.run
    if evaluation.run_id is not None and (ended := trace.attempts.get(evaluation.run_id)):
        return Run(agent, ended.run.name)
    # It follows the run, or wraps it. Failing that, the run is yet to come or long forgotten.
    earlier = (each.run for each in reversed(trace.ended.values()) if each.run.agent == agent)
    key = evaluation.run_id or top or evaluation.span_id
    return next(earlier, Run(agent, run_name(evaluation.trace_id, key)))


def encloses(outer: OpenRun, span: Span, started_ns: int) -> bool:
    """Whether `outer` may be waiting for the span, whose own run started at `started_ns`.

    In doubt it is: a hang that is told late is better than one that is made up.
    """
    first = outer.first
    same_process = (first.service, first.instance) == (span.service, span.instance)
    if same_process and span.enclosing is not None and first.enclosing is not None:
        return first.run_id in span.enclosing
    if outer.run.agent == span.agent:  # more often its sibling, which goes on stepping
        return outer.stepped_ns <= started_ns
    return first.start_ns <= started_ns
