"""Joins a sub-agent's launch to its result and to its own thread, read in any order."""

from collections.abc import Iterator
from dataclasses import replace

from fleetpulse.schemas.actions import AgentAction, Dispatch, Status
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.ingest.files.cells import MAX_TASK_CHARS
from fleetpulse.streams.ingest.files.idle import idle_after
from fleetpulse.streams.ingest.outcomes import EMPTY, Judgement
from fleetpulse.streams.ingest.transcripts.state import (
    Call,
    Ending,
    Launch,
    OwnReport,
    Returned,
    TranscriptState,
)

DEFAULT_AGENT = "general-purpose"
UNREPORTED = Judgement("clean", "no_report")
CUT_OFF = Judgement("partial", "cut_off")

_SKEW_MS = 10 * SECOND_MS
"""How far apart the two files may tell of one ending."""
_MAX_OWN_REPORTS = 16


class SubAgents:
    def __init__(self, state: TranscriptState, tenant: str) -> None:
        self._state, self._tenant = state, tenant
        self.runs = state.runs
        self._unended: dict[str, AgentAction] = {}

    @property
    def cancelled(self) -> set[str]:
        """The ids of the dispatches that the user stopped."""
        return {call_id for call_id, stopped in self._state.ended.items() if stopped}

    @property
    def pending(self) -> set[str]:
        """The ids of the dispatches with no result so far."""
        return self.runs.keys() - self._state.ended.keys()

    @property
    def unreported(self) -> list[str]:
        """The tasks that have come to a stop, but whose last word may yet be seen."""
        return [task for task in self._state.launched if task in self._state.notices]

    def name_of(self, task: str) -> str | None:
        launch = self._state.tasks.get(task) or self.runs.get(task)
        return (launch.call.agent or DEFAULT_AGENT) if launch else None

    def is_running(self, task: str) -> bool:
        return task in self._state.launched

    def called(self, call: Call, time: int | None, session: str | None) -> None:
        task = " ".join((call.description or "").split())[:MAX_TASK_CHARS]
        self.runs[call.id] = Launch(call._replace(description=task or None), time, session)
        if early := self._state.early.pop(call.id, None):
            self.returned(call.id, early)

    def not_launched(self, call_id: str) -> None:
        self.runs.pop(call_id, None)

    def returned(self, call_id: str, result: Returned) -> None:
        if not (launch := self.runs.get(call_id)):
            self._state.early[call_id] = result
            return
        call = launch.call
        call = call._replace(agent=call.agent or result.agent, model=result.model or call.model)
        launch = self.runs[call_id] = replace(launch, call=call, task=result.task)
        if result.task:
            self._state.tasks[result.task] = launch
        if result.ending:
            self._end(call_id, result.ending)
        elif result.task:
            self._launch(result.task, launch)

    def resumed(self, task: str, call_id: str, time: int) -> None:
        """A message to an agent that has stopped starts another run."""
        state = self._state
        if (last := state.tasks.get(task)) and (task in state.notices or not self.is_running(task)):
            self.called(last.call._replace(id=call_id), time, last.session)
            self.returned(call_id, Returned(None, task))

    def notified(self, task: str, ending: Ending) -> None:
        """The first notice stands. It is often written three times."""
        notices = self._state.notices
        first = notices.setdefault(task, ending)
        if first.judgement == UNREPORTED:
            notices[task] = replace(first, judgement=ending.judgement)
        self._end_if_reported(task)

    def said(self, task: str, ending: Ending) -> None:
        """What a teammate says last before it stops is its report."""
        if self.is_running(task):
            self._state.notices[task] = ending

    def stopped(self, task: str, time: int) -> None:
        if self.is_running(task):
            self._state.notices.setdefault(task, Ending(time, UNREPORTED, None))
            self.end_task(task)

    def end_task(self, task: str) -> None:
        """End a task on what is known of it, as for `unreported` ones when a file ends."""
        self._end(self._state.launched.pop(task), self._state.notices.pop(task))

    def note_own(self, task: str, began: int, report: OwnReport) -> None:
        reports = self._state.own.setdefault(task, {})
        reports[began] = report
        if len(reports) > _MAX_OWN_REPORTS:
            del reports[min(reports)]

    def note_unended(self, task: str, last_step: AgentAction) -> None:
        """Its thread has been read to the end, and its dispatch may never come."""
        self._unended[task] = last_step

    def forget_steps(self, task: str) -> None:
        self._unended.pop(task, None)

    def dispatches(self, now: int | None = None) -> Iterator[AgentAction]:
        """Those that have ended. With `now`, not those whose own thread may be a moment behind."""
        state = self._state
        for task in self.unreported if now else ():
            launch = self.runs.get(state.launched[task])
            own = launch and self._own_report(launch, state.notices[task])
            if own and own.judgement != CUT_OFF and state.notices[task].judgement == UNREPORTED:
                self.end_task(task)
        endings, state.endings = state.endings, []
        for launch, ending in endings:
            own = self._own_report(launch, ending)
            if now and own and own.judgement == CUT_OFF and 0 <= now - ending.time < _SKEW_MS:
                state.endings.append((launch, ending))
            else:
                yield from self._dispatch(launch, ending, own)

    def idles(self) -> Iterator[Status]:
        """Once all is read: ends the runs that have steps and no dispatch."""
        for step in self._unended.values():
            idle = idle_after(step)
            idle.run, idle.attended = step.run, True
            yield idle

    def _launch(self, task: str, launch: Launch) -> None:
        # A resumed agent keeps its task id, so what is known of that may be of an earlier run.
        state = self._state
        if notice := state.notices.get(task):
            if state.launched.get(task, launch.call.id) != launch.call.id:
                self.end_task(task)
            elif launch.started is not None and notice.time < launch.started:
                del state.notices[task]
        state.launched[task] = launch.call.id
        self._end_if_reported(task)

    def _end_if_reported(self, task: str) -> None:
        notice = self._state.notices.get(task)
        if self.is_running(task) and notice and notice.judgement != UNREPORTED:
            self.end_task(task)

    def _end(self, call_id: str, ending: Ending) -> None:
        if launch := self.runs.pop(call_id, None):
            ended = self._state.ended
            ended[call_id] = ended.get(call_id, False) or ending.judgement is None
            self._state.endings.append((launch, ending))

    def _thread_of(self, launch: Launch) -> str | None:
        """`stream-json` knows a sub-agent's lines by its call."""
        return next((key for key in (launch.task, launch.call.id) if key in self._state.own), None)

    def _own_report(self, launch: Launch, ending: Ending) -> OwnReport | None:
        reports = self._state.own.get(self._thread_of(launch) or "", {})
        since, until = launch.started or 0, ending.time + _SKEW_MS
        # A part that began after the ending belongs to the next run, if there is any other.
        ranked = (
            (began <= ending.time, each.handed_back, each.time, began)
            for began, each in reports.items()
            if since <= each.time <= until
        )
        best = max(ranked, default=None)
        return reports[best[-1]] if best else None

    def _dispatch(
        self, launch: Launch, ending: Ending, own: OwnReport | None
    ) -> Iterator[AgentAction]:
        call, started, run = launch.call, launch.started, self._thread_of(launch)
        if run and (last_step := self._unended.get(run)) and last_step.time <= ending.time:
            del self._unended[run]
        action: AgentAction
        agent, time = call.agent or DEFAULT_AGENT, ending.time
        if ending.judgement:
            judgement, duration_ms = _weighed(ending, ending.judgement, own), ending.duration_ms
            if duration_ms is None and started is not None and started <= time:
                duration_ms = time - started
            action = Dispatch(
                id=call.id,
                time=time,
                agent=agent,
                outcome=judgement.outcome,
                reason=judgement.rule,
                task=call.description,
                model=call.model,
                duration_ms=duration_ms,
            )
        elif run:
            action = Status(id=f"{call.id}:idle", time=time, agent=agent, state="idle")
        else:
            return
        action.tenant, action.session = self._tenant, launch.session
        action.run, action.attended = run, True
        yield action


def _weighed(ending: Ending, told: Judgement, own: OwnReport | None) -> Judgement:
    """What the caller was told, against what the sub-agent's own thread shows."""
    if not own:
        return told
    if told in (UNREPORTED, EMPTY) or (own.handed_back and told.outcome != "errored"):
        return own.judgement
    # No model had time to write a report, so the caller got some earlier remark in its place.
    cut_off = own.judgement == CUT_OFF and ending.time - own.time < _SKEW_MS
    hidden = cut_off or own.judgement.rule == "api_error"
    return own.judgement if hidden and told.outcome == "clean" else told
