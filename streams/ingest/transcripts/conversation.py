"""The model of a run that all programs share: a turn, its steps, and how it ends.

An ending holds only until more comes. The turn is over when the program says so, at the next
prompt, or when its file is finished or has gone quiet.
"""

from collections import Counter
from dataclasses import dataclass, field

from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from fleetpulse.schemas.actions import (
    MAX_NAME_CHARS,
    AgentAction,
    Dispatch,
    Heartbeat,
    ModelCall,
    Status,
    ToolCall,
)
from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.schemas.vocabulary import ToolOutcome
from fleetpulse.streams.ingest.outcomes import EMPTY, Judgement, judge
from fleetpulse.streams.ingest.transcripts.state import OpenCall, OwnReport, Thread, Turn, Usage
from fleetpulse.streams.ingest.transcripts.sub_agents import CUT_OFF, SubAgents
from fleetpulse.streams.ingest.transcripts.values import Bytes, name

API_ERROR = Judgement("errored", "api_error")
_CLEAN = Judgement("clean")


@dataclass
class Shared:
    """What the conversations of one program have in common."""

    program: str
    waiting_tools: frozenset[str]
    """They wait for a person, a sub-agent or a process, so a pause or a repeat is no fault."""
    settings: InputSettings
    tenant: str
    sub_agents: SubAgents
    out: list[AgentAction] = field(default_factory=list)
    unnamed: dict[str, list[AgentAction]] = field(default_factory=dict)
    """By task id: the steps of a sub-agent whose launch has not been read."""
    uncounted: Counter[str] = field(default_factory=Counter)
    """Turns that gave no dispatch, by why."""


class Conversation:
    """Changes its `thread` in place. Only one that is `live` can hang."""

    def __init__(self, thread: Thread, shared: Shared, live: bool) -> None:
        self.thread, self._shared, self.live = thread, shared, live
        self._answer: str | None = None  # Judged only if it stays the last.
        self._agent = ""
        self._last_step: AgentAction | None = None

    def prompted(self, id: str, time: int) -> None:
        self.close()
        self.thread.resting = False
        self._open(id, time)

    def commanded(self) -> None:
        """A slash command, which is a prompt only if the agent goes to work on it."""
        turn = self.thread.turn
        if not turn or turn.ending:
            self.close()
            self.thread.resting = False

    def noticed(self) -> None:
        """A notice, which the agent may act on without being asked."""
        self.thread.resting = True

    def went_on(self, id: str, time: int) -> Turn:
        """The model is at work, so whatever it said before was not the end."""
        turn = self.thread.turn or self._open(id, time)
        turn.ending, turn.stepped, self._answer = None, True, None
        if time > turn.last:
            turn.last = time
        return turn

    def used(self, usage: Usage, final: bool = True) -> None:
        """A call of the model. It may be told again, with higher counts until they are final."""
        thread = self.thread
        if usage.id != thread.last_usage:
            turn = thread.turn or self._open(usage.id, usage.time)
            if turn.usage and turn.usage.id != usage.id:
                self._model_call(turn, turn.usage)
            turn.usage = usage
            if final:
                self._model_call(turn, usage)

    def called(self, id: str, tool: str | None, arguments: Bytes, time: int) -> None:
        turn = self.went_on(id, time)
        salt = xxh3_64_intdigest(turn.id.encode())
        turn.calls[id] = OpenCall(name(tool) or "unnamed", xxh3_64_intdigest(arguments, salt), time)

    def tool_of(self, call_id: str) -> str | None:
        call = self.thread.turn and self.thread.turn.calls.get(call_id)
        return call.tool if call else None

    def returned(
        self,
        id: str,
        time: int,
        outcome: ToolOutcome | None,
        result: Bytes,
        error_type: str | None = None,
    ) -> bool:
        """With no outcome, the call was cancelled. False if it is not known."""
        turn = self.thread.turn
        if not turn or not (call := turn.calls.pop(id, None)):
            return False
        if time > turn.last:
            turn.last = time
        if outcome:
            compared = id.encode() if call.tool in self._shared.waiting_tools else result
            step = ToolCall(
                id=f"{id}:call",
                time=time,
                agent="",
                tool=call.tool,
                outcome=outcome,
                signature=xxh3_64_hexdigest(compared, call.arguments),
                error_type=error_type,
                duration_ms=time - call.time if time >= call.time else None,
            )
            self._emit(turn, step)
        return True

    def answered(self, id: str, time: int, text: str, sure: bool) -> None:
        turn = self.went_on(id, time)
        if not turn.calls or sure:
            turn.ending, turn.sure, self._answer = _CLEAN, sure, text

    def handed_back(self, time: int, text: str) -> None:
        """A sub-agent's report, made through a tool."""
        if task := self.thread.task:
            report = OwnReport(time, judge(text, self._shared.settings), handed_back=True)
            self._shared.sub_agents.note_own(task, time, report)

    def ended(self, id: str, time: int, how: Judgement, error_type: str | None = None) -> None:
        turn = self.went_on(id, time)
        turn.ending, turn.sure, turn.error_type = how, True, error_type
        if how == API_ERROR:
            step = ModelCall(id=f"{id}:error", time=time, agent="", outcome="error")
            step.model, step.error_type = self.thread.model, error_type
            self._emit(turn, step)

    def interrupted(self) -> None:
        if turn := self.thread.turn:
            self._answer = None
            self._close(turn, None, "interrupted")

    def close(self) -> None:
        if turn := self.thread.turn:
            self.settle()
            self._close(turn, turn.ending, "unfinished")

    def went_quiet(self) -> None:
        """What has been said stands."""
        if (turn := self.thread.turn) and turn.ending:
            self.close()
        elif turn and turn.usage:
            self._model_call(turn, turn.usage)

    def finish(self) -> None:
        """Its file is over."""
        self.close()
        if self.thread.task and self._last_step and not self.thread.uncalled:
            self._shared.sub_agents.note_unended(self.thread.task, self._last_step)

    def settle(self) -> None:
        """Put all that is known into the thread, which may then be stored."""
        thread = self.thread
        if not (turn := thread.turn):
            return
        if self._answer is not None:
            judgement, self._answer = judge(self._answer, self._shared.settings), None
            turn.ending = _CLEAN if judgement == EMPTY and not thread.task else judgement
        if thread.task and turn.stepped:
            report = OwnReport(turn.last, turn.ending or CUT_OFF)
            self._shared.sub_agents.note_own(thread.task, turn.started - 1, report)
        if turn.attended != (attended := self._is_attended(turn)):
            beat = f"{turn.id}:{turn.last}:{'waits' if attended else 'works'}"
            self._emit(turn, Heartbeat(id=beat, time=turn.last, agent=""))

    def _open(self, id: str, time: int) -> Turn:
        thread, id = self.thread, name(id) or str(time)
        turn = thread.turn = Turn(id, time, time, prompted=not thread.resting)
        self._emit(turn, Status(id=f"{id}:start", time=time, agent="", state="working"))
        return turn

    def _close(self, turn: Turn, ending: Judgement | None, otherwise: str) -> None:
        thread = self.thread
        if turn.usage:
            self._model_call(turn, turn.usage)
        thread.turn, thread.resting = None, True
        if thread.task and not thread.uncalled:
            return  # Its caller reports it.
        if ending and (turn.prompted or ending.outcome != "clean"):
            dispatch = Dispatch(
                id=turn.id,
                time=turn.last,
                agent="",
                outcome=ending.outcome,
                reason=ending.rule,
                model=thread.model,
                duration_ms=turn.last - turn.started,
                error_type=turn.error_type if ending.outcome == "errored" else None,
            )
            self._emit(turn, dispatch)
        else:
            self._emit(turn, Status(id=f"{turn.id}:idle", time=turn.last, agent="", state="idle"))
            if turn.prompted and not self._shared.settings.sub_agents_only:
                self._shared.uncounted[otherwise] += 1

    def _model_call(self, turn: Turn, usage: Usage) -> None:
        turn.usage, self.thread.last_usage = None, usage.id
        step = ModelCall(
            id=f"{usage.id}:model",
            time=usage.time,
            agent="",
            outcome="ok",
            model=self.thread.model,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
        )
        turn.last = max(turn.last, usage.time)
        self._emit(turn, step)

    def _is_attended(self, turn: Turn) -> bool:
        if not (self.live and self.thread.headless):
            return True
        waiting = self._shared.waiting_tools
        if self.thread.turn is not turn:
            return False
        return bool(turn.ending) or any(call.tool in waiting for call in turn.calls.values())

    def _emit(self, turn: Turn, action: AgentAction) -> None:
        """Fills in the envelope."""
        thread, shared = self.thread, self._shared
        action.tenant, action.session, action.run = shared.tenant, thread.session, turn.id
        action.attended = turn.attended = not self.live or self._is_attended(turn)
        if not (task := thread.task):
            action.agent = self._agent or self._own_name()
            if not shared.settings.sub_agents_only:
                shared.out.append(action)
            return
        if not thread.uncalled:
            if type(action) is Status:
                return  # A sub-agent's first line does not say who it is.
            action.run, self._last_step = task, action
        thread.agent = shared.sub_agents.name_of(task) or thread.agent
        action.agent = thread.agent or self._own_name()
        action.attended |= not thread.agent  # No dispatch would end that run.
        (shared.out if thread.agent else shared.unnamed.setdefault(task, [])).append(action)

    def _own_name(self) -> str:
        shared, project = self._shared, self.thread.project
        agent = name(shared.settings.transcript_agent) or f"{shared.program}@{project or 'unknown'}"
        self._agent = agent[:MAX_NAME_CHARS].strip() if project else ""
        return self._agent or agent
