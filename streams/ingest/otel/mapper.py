"""Maps spans to actions, for files, HTTP and the Collector's topic alike.

A span is sent when it ends, so a run's steps arrive before it, and a hung run never arrives.
"""

import threading
from collections import OrderedDict
from collections.abc import Container, Iterable, Iterator
from operator import attrgetter
from typing import Any

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.ingest.otel.actions import activity, dispatch, status
from fleetpulse.streams.ingest.otel.presence import Presence
from fleetpulse.streams.ingest.otel.span import Agent, Span
from fleetpulse.streams.ingest.otel.trace import RunKey, Trace


class Mapper:
    """Safe to share between threads.

    Spans are kept after mapping: a batch that is fed again gives its actions again, under
    the same ids. Past `otel_max_spans`, the traces that have been quiet longest are forgotten.
    """

    def __init__(self, settings: Settings) -> None:
        self._limit = settings.otel_max_spans
        self._silence_ms = settings.silence_seconds * SECOND_MS
        self._lock = threading.Lock()
        self._traces: OrderedDict[bytes, Trace] = OrderedDict()
        self._span_count = 0
        self._waiting: OrderedDict[bytes, int] = OrderedDict()
        """When each trace that may be waiting for a name last grew."""
        self._agents: OrderedDict[Agent, Presence] = OrderedDict()
        self._agent_by_fingerprint: OrderedDict[int, Agent | None] = OrderedDict()
        """The agent with each fingerprint; None if several have it."""

    def feed(self, spans: Iterable[Span], now_ms: int = 0) -> list[Action]:
        """The actions that these spans complete, in the order in which they must be sent."""
        batch = {span.id: span for span in spans}
        ordered = sorted(batch.values(), key=lambda span: (span.end_ns, span.role == "run"))
        with self._lock:
            for span in ordered:
                self._remember(span, now_ms)
            actions = [action for span in ordered for action in self._map(span, batch)]
            self._evict()
        return actions

    def overdue(self, now_ms: int) -> list[Action]:
        """A `working` status, under a guessed name, for each unnamed run that has gone silent."""
        actions: list[Action] = []
        with self._lock:
            while self._waiting and 0 < self._silence_ms <= now_ms - next(
                iter(self._waiting.values())
            ):
                trace_id, _ = self._waiting.popitem(last=False)
                actions.extend(self._guess(self._traces[trace_id]))
            self._evict()
        return actions

    def _remember(self, span: Span, now_ms: int) -> None:
        trace = self._traces.setdefault(span.trace_id, Trace())
        self._traces.move_to_end(span.trace_id)
        self._span_count += span.span_id not in trace.spans
        trace.add(span)
        if span.fallback_name or span.trace_id in self._waiting:
            self._waiting[span.trace_id] = now_ms
            self._waiting.move_to_end(span.trace_id)

    def _map(self, span: Span, batch: Container[str]) -> Iterator[Action]:
        trace = self._traces[span.trace_id]
        if not span.gives_actions:
            return
        if agent := span.agent:
            handle = self._end_run if span.role == "run" else self._step
            yield from handle(span, agent, trace)
        elif (run := trace.run_of(span)) and run.agent and run.id not in batch:
            yield from _late_step(span, run.agent, run)

    def _step(self, span: Span, agent: Agent, trace: Trace) -> Iterator[Action]:
        key = (agent, span.run_id)
        if run := trace.ended_run_of(span, key):
            yield from _late_step(span, agent, run)
            return
        presence = self._presence(agent, span.time)
        yield from activity(span, agent, span.time)
        if span.is_step:
            presence.open_runs.add((trace, key))
            trace.opened.add(key)
        # Another run's `idle` may have overtaken a step, and an evaluation starts no work.
        if span.time < presence.latest or not span.is_step:
            yield self._status(span, agent)

    def _end_run(self, run: Span, agent: Agent, trace: Trace) -> Iterator[Action]:
        parts = sorted(trace.parts_of(run), key=attrgetter("end_ns"))
        for part in parts:
            if not part.agent:
                self._learn(part, agent)
                self._presence(agent, min(part.time, run.time))
                yield from activity(part, agent, min(part.time, run.time))
        yield from activity(run, agent, run.time)
        yield dispatch(run, agent, parts)

        # Steps may carry another tenant or name than their run.
        keys: list[RunKey] = [(agent, run.run_id), (agent, None)]
        keys += [(part.agent, part.run_id) for part in parts if part.agent and part.is_step]
        if trace.guess and not trace.unattributed():
            keys.append((trace.guess, None))
            trace.guess = None
        for key in keys:
            self._presence(key[0], run.time).open_runs.discard((trace, key))
            trace.ended[key] = max(trace.ended.get(key, run), run, key=attrgetter("end_ns"))
        yield from (self._status(run, each) for each in dict.fromkeys(each for each, _ in keys))

    def _guess(self, trace: Trace) -> Iterator[Action]:
        steps = [span for span in trace.unattributed() if span.fallback_name and span.is_step]
        if not steps or trace.has_ended:
            return
        steps.sort(key=attrgetter("end_ns"), reverse=True)
        last = steps[0]
        fingerprint = next((step.fingerprint for step in steps if step.fingerprint), 0)
        known = self._agent_by_fingerprint.get(fingerprint)
        name = known.name if known and known.tenant == last.tenant else last.fallback_name
        trace.guess = agent = trace.guess or Agent(last.tenant, str(name))
        self._presence(agent, last.time).open_runs.add((trace, (agent, None)))
        trace.opened.add((agent, None))
        yield self._status(last, agent)

    def _status(self, span: Span, agent: Agent) -> Action:
        presence = self._agents[agent]
        return status(span, agent, presence.latest, "working" if presence.open_runs else "idle")

    def _presence(self, agent: Agent, time: int) -> Presence:
        presence = self._agents.setdefault(agent, Presence())
        self._agents.move_to_end(agent)
        presence.note(time, self._silence_ms)
        return presence

    def _learn(self, span: Span, agent: Agent) -> None:
        if span.fingerprint:
            sole = self._agent_by_fingerprint.pop(span.fingerprint, agent) == agent
            self._agent_by_fingerprint[span.fingerprint] = agent if sole else None

    def _evict(self) -> None:
        while self._span_count > self._limit:
            trace_id, trace = self._traces.popitem(last=False)
            self._span_count -= len(trace.spans)
            self._waiting.pop(trace_id, None)
            for key in trace.opened:
                if presence := self._agents.get(key[0]):
                    presence.open_runs.discard((trace, key))
        tables: tuple[OrderedDict[Any, Any], ...] = (self._agents, self._agent_by_fingerprint)
        for table in tables:
            while len(table) > self._limit:
                table.popitem(last=False)


def _late_step(span: Span, agent: Agent, run: Span) -> Iterator[Action]:
    """Dated before its run's end, so that it cannot undo the `idle` that was sent first."""
    return activity(span, agent, max(0, min(span.time, run.time - 1)))
