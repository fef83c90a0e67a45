"""Joins the calls in Claude Code transcripts to their results, one line at a time."""

import json
import re
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import msgspec

from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.schemas.times import format_time, parse_time
from fleetpulse.schemas.validation import action_from_mapping
from fleetpulse.streams.ingest.files.cells import MAX_TASK_CHARS
from fleetpulse.streams.ingest.outcomes import Judgement, judge
from fleetpulse.streams.ingest.transcripts.lines import (
    MARKERS,
    Call,
    Notice,
    Result,
    events_in,
    string,
)

DEFAULT_AGENT = "general-purpose"

_FAILED = frozenset({"failed", "error", "errored"})
_CANCELLED = frozenset({"killed", "stopped", "cancelled", "interrupted"})
_ENDED = _FAILED | _CANCELLED | {"completed"}
_UNREPORTED = Judgement("clean", "no_report")
_RESULT_ID = re.compile(rb'"tool_use_id"\s*:\s*"([^"]*)"')


class _AnyObject(msgspec.Struct):
    """Decoding into this checks a line's syntax, and builds nothing."""


@dataclass(frozen=True, slots=True)
class _Run:
    """A dispatch that has not ended."""

    call: Call
    started: int | None
    session: str | None


@dataclass(frozen=True, slots=True)
class _Ending:
    """How a run ended. The text is not kept."""

    time: int
    judgement: Judgement | None
    """None when the user cancelled it."""
    duration_ms: int | None


class TranscriptState(msgspec.Struct):
    """All that a `Transcript` knows, oldest first. A follower stores it, so its shape is fixed."""

    runs: dict[str, _Run] = msgspec.field(default_factory=dict)
    """By call id."""
    launched: dict[str, str] = msgspec.field(default_factory=dict)
    """The call id of each task id."""
    notices: dict[str, _Ending] = msgspec.field(default_factory=dict)
    """By task id; awaiting a receipt or a report."""
    ended: dict[str, bool] = msgspec.field(default_factory=dict)
    """By call id: whether the user stopped it."""

    def trim(self, limit: int) -> None:
        """Forget the oldest of each kind beyond `limit`."""
        for entries in (self.runs, self.launched, self.ended):
            for key in list(islice(entries, max(0, len(entries) - limit))):
                del entries[key]
        # Most are of shell commands, and must not crowd out one that an agent waits on.
        unmatched = [task_id for task_id in self.notices if task_id not in self.launched]
        for task_id in unmatched[:-limit]:
            del self.notices[task_id]


class Transcript:
    """Feed it lines, and it returns each dispatch as soon as its outcome is known.

    It keeps a few fields for each dispatch and none of the text. Several files may go through one
    instance, in any order: an agent launched in one session can report back in the next.
    """

    def __init__(
        self, settings: InputSettings, tenant: str, state: TranscriptState | None = None
    ) -> None:
        self._settings = settings
        self._tenant = tenant
        state = state or TranscriptState()
        self._runs, self._launched = state.runs, state.launched
        self._notices, self._ended = state.notices, state.ended

    @property
    def cancelled(self) -> set[str]:
        """The ids of the dispatches that the user stopped."""
        return {call_id for call_id, stopped in self._ended.items() if stopped}

    @property
    def pending(self) -> set[str]:
        """The ids of the dispatches with no result so far."""
        return self._runs.keys() - self._ended.keys()

    def feed(self, line: bytes) -> list[Dispatch]:
        """Take one whole line. Raises Refused for a bad one, and still takes the next."""
        if not self._may_matter(line) and _is_object(line):
            return []
        record = _parse(line)
        dispatches = []
        for event in events_in(record):
            match event:
                case Call():
                    self._on_call(event, record)
                case Result() if event.call_id in self._runs:
                    dispatches += self._on_result(event, record)
                case Notice() if event.status in _ENDED:
                    dispatches += self._on_notice(event, record)
        return dispatches

    @property
    def unreported(self) -> list[str]:
        """The tasks that are known to have completed, but whose report has not been seen."""
        return [task_id for task_id in self._launched if task_id in self._notices]

    def end_task(self, task_id: str) -> list[Dispatch]:
        """End a task on what is known of it, as for `unreported` ones when a file ends."""
        return self._end(self._launched.pop(task_id), self._notices.pop(task_id))

    def _may_matter(self, line: bytes) -> bool:
        if any(marker in line for marker in MARKERS):
            return True
        ids = _RESULT_ID.findall(line) if self._runs else []
        return any(call_id.decode(errors="replace") in self._runs for call_id in ids)

    def _on_call(self, call: Call, record: dict[str, Any]) -> None:
        task = " ".join((call.description or "").split())[:MAX_TASK_CHARS]
        self._runs[call.id] = _Run(
            call._replace(description=task or None), _time(record), string(record.get("sessionId"))
        )

    def _on_result(self, result: Result, record: dict[str, Any]) -> list[Dispatch]:
        run = self._runs[result.call_id]
        call = run.call._replace(
            agent=run.call.agent or result.agent, model=result.model or run.call.model
        )
        self._runs[call.id] = replace(run, call=call)
        if result.status != "launched":
            return self._end(call.id, self._ending(result, record))
        return self._on_launch(result.task_id, run) if result.task_id else []

    def _on_launch(self, task_id: str, run: _Run) -> list[Dispatch]:
        # A resumed agent keeps its task id, so what is known of that may be of an earlier run.
        earlier = []
        if notice := self._notices.get(task_id):
            if self._launched.get(task_id, run.call.id) != run.call.id:
                earlier = self.end_task(task_id)
            elif run.started is not None and notice.time < run.started:
                del self._notices[task_id]
        self._launched[task_id] = run.call.id
        return earlier + self._end_task_if_reported(task_id)

    def _on_notice(self, notice: Notice, record: dict[str, Any]) -> list[Dispatch]:
        if notice.task_id not in self._launched and _time(record) is None:
            return []  # Probably a shell command's, so no reason to refuse the line.
        first = self._notices.get(notice.task_id)
        if first is None:
            self._notices[notice.task_id] = self._ending(notice, record)
        elif first.judgement == _UNREPORTED:
            self._notices[notice.task_id] = replace(first, judgement=self._judge(notice))
        return self._end_task_if_reported(notice.task_id)

    def _ending(self, event: Result | Notice, record: dict[str, Any]) -> _Ending:
        time = _time(record)
        if time is None:
            raise Refused("missing_field", "a sub-agent's result has no readable timestamp")
        return _Ending(time, self._judge(event), event.duration_ms)

    def _judge(self, event: Result | Notice) -> Judgement | None:
        if event.status in _CANCELLED:
            return None
        if event.status in _FAILED:
            return Judgement("errored", "is_error" if isinstance(event, Result) else "task_failed")
        return _UNREPORTED if event.text is None else judge(event.text, self._settings)

    def _end_task_if_reported(self, task_id: str) -> list[Dispatch]:
        notice = self._notices.get(task_id)
        if task_id in self._launched and notice and notice.judgement != _UNREPORTED:
            return self.end_task(task_id)
        return []

    def _end(self, call_id: str, ending: _Ending) -> list[Dispatch]:
        run = self._runs.pop(call_id, None)
        if run is None:
            return []
        self._ended[call_id] = self._ended.get(call_id, False) or ending.judgement is None
        if ending.judgement is None:
            return []
        return [self._dispatch(run, ending, ending.judgement)]

    def _dispatch(self, run: _Run, ending: _Ending, judgement: Judgement) -> Dispatch:
        duration_ms = ending.duration_ms
        if duration_ms is None and run.started is not None and run.started <= ending.time:
            duration_ms = ending.time - run.started
        fields = {
            "kind": "dispatch",
            "id": run.call.id,
            "time": format_time(ending.time),
            "session": run.session,
            "agent": run.call.agent or DEFAULT_AGENT,
            "outcome": judgement.outcome,
            "reason": judgement.rule,
            "task": run.call.description,
            "model": run.call.model,
            "duration_ms": duration_ms,
        }
        action = action_from_mapping(fields, tenant=self._tenant)
        assert isinstance(action, Dispatch)
        return action


def _is_object(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=_AnyObject)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(line: bytes) -> dict[str, Any]:
    """Parse with the standard library, which, unlike msgspec, takes half a surrogate pair."""
    try:
        record = json.loads(line)
    except RecursionError:
        raise Refused("undecodable", "its JSON is nested too deeply") from None
    except ValueError:
        raise Refused("undecodable", "it is not valid JSON") from None
    if not isinstance(record, dict):
        raise Refused("undecodable", "it is not a JSON object")
    return record


def _time(record: dict[str, Any]) -> int | None:
    try:
        return parse_time(record.get("timestamp"))
    except ValueError:
        return None
