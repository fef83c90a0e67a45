"""Turns one trace's spans into actions, for files and the trace stage alike. It reads no clock.

A step that names its agent becomes an action at once. One that does not is held until the span
of its run arrives, which a hung or looping run never sends: then its agent is guessed.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec.structs import replace

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.otel import actions, runs
from fleetpulse.streams.ingest.otel.calls import CANCELLED, FAILED
from fleetpulse.streams.ingest.otel.guessing import Fingerprints, IsGone, are_a_run, repeating
from fleetpulse.streams.ingest.otel.ignored import Ignored
from fleetpulse.streams.ingest.otel.span import NS_PER_MS, UNKNOWN_SERVICE, Agent, Span
from fleetpulse.streams.ingest.otel.trace import (
    ROOT,
    Branch,
    EndedRun,
    OpenRun,
    Run,
    Trace,
    run_name,
)

_MIN_SPANS, _MAX_SPANS = 64, 1000  # in one trace, of each of the three sorts in `Trace.size`
_MAX_OPEN_RUNS = 256
_HEARTBEAT_MS = 1000


@dataclass
class Assembled:
    actions: list[AgentAction] = field(default_factory=list)
    """In the order in which they must be sent."""
    ignored: Ignored = field(default_factory=Counter)
    overflow: int = 0
    """Steps that there was no room for, and all else that met a cap."""


class Assembler:
    """Changes `trace` in place, and collects what comes of it in `out`."""

    def __init__(
        self, trace: Trace, fingerprints: Fingerprints, settings: Settings, max_spans: int
    ) -> None:
        self.out = Assembled()
        self._trace, self._fingerprints = trace, fingerprints
        self._settings = settings
        self._limit = max(_MIN_SPANS, min(_MAX_SPANS, max_spans // 3))

    def add(self, spans: Iterable[Span]) -> Assembled:
        """Take spans in the order that `ordering.by_trace` gives."""
        trace = self._trace
        for span in spans:
            if span.span_id in trace.parents or span.span_id in trace.ended:
                self.out.ignored[span.service, "repeated"] += 1
                continue
            if trace.retries:
                self._end_attempts(span.span_id)
            if span.role != "run":
                self._add_part(span)
            elif not runs.is_run(span, trace.branches.get(span.span_id) or Branch()):
                self._add_part(replace(span, role="other", agent_name=None))
            elif span.task is None or not self._awaits_retry(span, span.task):
                self._end_run(span)
            trace.has_root |= span.parent_id == ROOT
            trace.forget_oldest(self._limit)
        # Only now, since the run's span may have been among them.
        self._release_held()
        self._drop_branches()
        return self.out

    def give_up_waiting(self) -> Assembled:
        """The trace has been silent for the limit. Open its unnamed run, which has hung."""
        self._end_attempts()
        waiting = {top: b for top, b in self._trace.branches.items() if are_a_run(b.held)}
        if waiting and not self._trace.has_root:
            newest = max((b.held[-1] for b in waiting.values()), key=attrgetter("end_ns"))
            if not any(each.guessed for each in self._trace.open):
                # The others are its last turn, or runs that it waits for.
                self._guess(min(waiting, key=lambda top: waiting[top].held[0].start_ns))
            self._beat(newest, newest.start_ns, None)
        return self.out

    def abandon(self) -> Assembled:
        """The trace is being dropped. Close the runs that their spans alone could not name."""
        self._end_attempts()
        for opened in [each for each in self._trace.open if each.first.run_id is None]:
            self._close(opened, opened.latest)
        return self.out

    def forget(self, is_gone: IsGone) -> bool:
        """Drop what would give these agents actions unasked. Return whether there was any."""
        trace = self._trace
        before = len(trace.open) + len(trace.retries) + trace.held
        trace.open = [each for each in trace.open if not is_gone(*each.run.agent)]
        for task, attempt in list(trace.retries.items()):
            below = trace.branches.get(attempt.span_id) or Branch()
            if is_gone(*self._agent_of(attempt, below)):
                self._drop_forgotten([trace.retries.pop(task)])
                self._drop_forgotten(below.held)
        for steps in [each.held for each in trace.branches.values() if each.held]:
            # Steps that could be anybody's go only with their tenant.
            known = self._fingerprints.known_as(steps) or steps[-1].naming == "service"
            if is_gone(steps[-1].tenant, self._fingerprints.guess(steps).name if known else ""):
                self._drop_forgotten(steps)
        return len(trace.open) + len(trace.retries) + trace.held < before

    def _drop_forgotten(self, spans: list[Span]) -> None:
        self.out.ignored.update((each.service, "forgotten") for each in spans)
        spans.clear()

    def _add_part(self, span: Span) -> None:
        trace, top = self._trace, self._trace.top(span)
        trace.parents[span.span_id] = span.parent_id
        self._lift_open_runs(span, top)
        branch = trace.branches.pop(span.span_id, None) or Branch()
        branch.note(span)
        ended, agent = runs.ended_run_of(trace, span, top), span.agent
        if agent and not span.is_step:
            run = runs.judged_by(trace, span, agent, top)
            self.out.actions += actions.activity(span, run, span.time)
        elif agent and ended:
            self._late(span, ended)
        elif agent:
            self._step(span, agent, top)
        elif span.gives_actions:
            branch.held.append(span)
            self._beat(span, span.start_ns, None)
        else:
            self.out.ignored[span.service, "no_agent"] += 1

        self._move_up(branch, span, top)

    def _move_up(self, branch: Branch, span: Span, top: bytes) -> None:
        trace = self._trace
        if top in trace.branches:
            trace.branches[top].absorb(branch)
        elif ended := trace.ended.get(top):
            for held in branch.held:
                self._late(held, ended)
            self._close_under(top, span.time)
        elif top != ROOT:
            trace.branches[top] = branch
        else:
            self.out.ignored.update((each.service, "unowned") for each in branch.held)
            if not (span.is_step and span.run_id is not None):  # by which its run may end it
                self._close_under(top, span.time)

    def _close_under(self, top: bytes, time: int) -> None:
        """No run's span is left to come above these."""
        for opened in [each for each in self._trace.open if each.under == top]:
            self._close(opened, time)

    def _lift_open_runs(self, span: Span, top: bytes) -> None:
        """The span is no run, so those that waited for it now wait for the next above."""
        open_runs, span_id = self._trace.open, span.span_id
        for opened in [each for each in open_runs if span_id in (each.under, each.turn)]:
            if opened.turn == span_id:
                opened.turn = None
                if not span.is_step:
                    opened.stepped_ns = max(opened.stepped_ns, span.end_ns)
            if opened.under != span_id:
                continue
            opened.under = top
            if opened.first.run_id is None and (twin := runs.twin_of(self._trace, opened)):
                twin.turn = None if twin.under == top else twin.turn
                self._close(opened, span.time)

    def _step(self, span: Span, agent: Agent, top: bytes) -> None:
        trace = self._trace
        if opened := runs.open_run_of(trace, span, agent, top):
            opened.turn = opened.turn if top == opened.under else top
        elif span.run_id is None:
            name = run_name(span.trace_id, top or span.span_id)
            opened = self._open(Run(agent, name), span, top)
        else:
            opened = self._open(Run(agent, runs.name_by_id(trace, span, span.run_id)), span, top)
        self._emit_steps([span], opened)
        self._beat(span, opened.first.start_ns, opened)

    def _late(self, span: Span, ended: EndedRun) -> None:
        run, end = Run(span.agent or ended.run.agent, ended.run.name), ended.end_ns // NS_PER_MS
        if not span.is_step:
            self.out.actions += actions.activity(span, run, span.time)
            return
        self.out.actions += actions.activity(span, run, min(span.time, end))
        # The step may bear another name than its run, or the scorer may have forgotten the run.
        self.out.actions.append(actions.idle(span, run, end))

    def _awaits_retry(self, attempt: Span, task: int) -> bool:
        """It takes over from the attempt before. If it failed, the span above will tell."""
        trace, id = self._trace, attempt.span_id
        if earlier := trace.retries.pop(task, None):
            if earlier.span_id != id:
                trace.parents[earlier.span_id] = id
                below = trace.branches.pop(earlier.span_id, None) or Branch()
                trace.branches.setdefault(id, Branch()).absorb(below)
            for opened in trace.open:
                opened.under = id if opened.under == earlier.span_id else opened.under
        top = trace.top(attempt)
        over = top == ROOT or top in trace.ended or len(trace.retries) >= _MAX_OPEN_RUNS
        if attempt.ending != FAILED or over:
            return False
        trace.retries[task] = attempt
        for opened in trace.open:
            opened.turn = None if opened.under == id else opened.turn
        return True

    def _end_attempts(self, parent_id: bytes | None = None) -> None:
        retries = self._trace.retries
        for task in [t for t, each in retries.items() if parent_id in (None, each.parent_id)]:
            self._end_run(retries.pop(task))

    def _agent_of(self, run: Span, below: Branch) -> Agent:
        known = self._fingerprints.known_as(below.held) if run.naming == "stand_in" else None
        return known or Agent(run.tenant, run.agent_name or UNKNOWN_SERVICE)

    def _end_run(self, span: Span) -> None:
        trace, out = self._trace, self.out.actions
        childless = span.span_id not in trace.branches
        below = trace.branches.pop(span.span_id, None) or Branch()
        agent, judgement = self._agent_of(span, below), actions.judgement_of(span, below)
        failed = judgement.outcome == "errored"
        twin = runs.traced_twice(trace, span, agent, below)
        if twin and (twin.failed or not failed):
            self.out.ignored[span.service, "traced_twice"] += 1
            self._close_under(span.span_id, span.time)
            self._note_ended(span, twin)
            return
        closing = runs.ended_by(trace, span, childless)
        own = closing.pop(0) if closing and closing[0].run.agent == agent else None
        if own:
            trace.open.remove(own)
            run = own.run
        elif span.run_id is None:
            run = Run(agent, run_name(span.trace_id, span.span_id))
        else:
            run = Run(agent, runs.name_by_id(trace, span, span.run_id))

        for held in sorted(below.held, key=attrgetter("end_ns")):
            out += actions.activity(held, run, min(held.time, span.time))
        if below.last_model and below.last_model.fingerprint and span.naming != "stand_in":
            self._fingerprints.learn(below.last_model.fingerprint, agent)
        out += actions.activity(span, run, span.time)
        if judgement != CANCELLED:
            out.append(actions.dispatch(span, run, below, judgement))
        for opened in dict.fromkeys(closing):
            if opened is not own:
                self._close(opened, span.time)
        out.append(actions.idle(span, run, max(span.time, own.latest if own else 0)))
        self._note_ended(span, EndedRun(run, span.end_ns, failed))

    def _note_ended(self, span: Span, ended: EndedRun) -> None:
        trace = self._trace
        trace.ended[span.span_id] = ended
        if span.run_id is not None:
            trace.attempts[span.run_id] = ended
        if (top := trace.top(span)) != ROOT and top not in trace.ended:
            above = Branch(counts_tokens=True, expects_run=span.has_run, inner=ended)
            trace.branches.setdefault(top, Branch()).absorb(above)
        self._beat(span, span.start_ns, None)

    def _release_held(self) -> None:
        """Pass on the steps that should wait no longer."""
        trace = self._trace
        # A named step beside them tells whose they are.
        owners = {each.under: each for each in trace.open if each.guessed or not each.first.run_id}
        most = self._limit // 4 if trace.held > self._limit else self._limit
        for top, branch in trace.branches.items():
            if not branch.held:
                continue
            if top in owners:
                self._emit_steps(branch.held, owners[top])
                branch.held = []
            elif repeating(branch.held, self._settings.of(branch.held[0].tenant).loop_repeats):
                self._guess(top)
            # Model calls alone may be no agent's, and must not be reported as a hang.
            elif len(branch.held) > most and any(s.tool or s.has_run for s in branch.held):
                self.out.overflow += 1
                self._guess(top)

    def _drop_branches(self) -> None:
        """The newest go: the oldest are the outermost, and are needed longest."""
        branches, held = self._trace.branches, self._trace.held
        if max(held, len(branches)) <= self._limit:
            return
        while held > self._limit or len(branches) > self._limit // 2:
            _, branch = branches.popitem()
            held -= len(branch.held)
            self.out.ignored.update((each.service, "no_room") for each in branch.held)
            self.out.overflow += len(branch.held) or bool(branch.last_model or branch.tripped)

    def _guess(self, top: bytes) -> None:
        branch = self._trace.branches[top]
        first, agent = branch.held[0], self._fingerprints.guess(branch.held)
        opened = self._open(Run(agent, run_name(first.trace_id, top)), first, top)
        opened.guessed = True
        self._emit_steps(branch.held, opened)
        branch.held = []

    def _emit_steps(self, spans: Iterable[Span], opened: OpenRun) -> None:
        for span in spans:
            self.out.actions += actions.activity(span, opened.run, span.time)
            opened.stepped_ns = max(opened.stepped_ns, span.end_ns)
            opened.latest = max(opened.latest, span.time)

    def _beat(self, span: Span, started_ns: int, own: OpenRun | None) -> None:
        """A child's step is its parent's too."""
        due = span.time - _HEARTBEAT_MS
        for outer in self._trace.open:
            if outer.latest <= due and outer is not own and runs.encloses(outer, span, started_ns):
                outer.latest = span.time
                self.out.actions.append(actions.heartbeat(outer, span))

    def _open(self, run: Run, first: Span, top: bytes) -> OpenRun:
        open_runs = self._trace.open
        if len(open_runs) >= min(_MAX_OPEN_RUNS, self._limit):
            # The first enclose the others, and the last are the busiest.
            middle = open_runs[len(open_runs) // 2]
            self.out.overflow += 1
            if middle.first.run_id is None:
                self._close(middle, middle.latest)
            else:
                open_runs.remove(middle)
        open_runs.append(OpenRun(run, first, top, top, first.end_ns, first.time))
        return open_runs[-1]

    def _close(self, opened: OpenRun, time: int) -> None:
        """End a run that no dispatch will name."""
        self._trace.open.remove(opened)
        self.out.actions.append(actions.idle(opened.first, opened.run, max(time, opened.latest)))
