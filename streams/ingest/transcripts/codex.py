"""Codex: the rollouts in `~/.codex/sessions`."""

import re
from typing import Any

from msgspec import Raw, Struct, json

from fleetpulse.schemas.vocabulary import ToolOutcome
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.json_records import looks_like_json
from fleetpulse.streams.ingest.files.reader import Confidence
from fleetpulse.streams.ingest.outcomes import EMPTY, Judgement, judge
from fleetpulse.streams.ingest.transcripts import values
from fleetpulse.streams.ingest.transcripts.conversation import API_ERROR, Conversation
from fleetpulse.streams.ingest.transcripts.reader import Transcript, TranscriptReader
from fleetpulse.streams.ingest.transcripts.state import Call, Ending, Returned, Thread, Usage
from fleetpulse.streams.ingest.transcripts.values import as_object, name, parsed, text_of, tokens

_LINE_TYPE = re.compile(rb'"type"\s*:\s*"(?:session_meta|response_item|event_msg|turn_context)"')
_DEFAULT_ROLE = "default"

# What comes before a command's own output, such as its exit code and how long it took.
_HEADER = re.compile(r"(?:[^\n]*\n){0,40}?Output:\n")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,9})$", re.M)
_DENIED = re.compile(r"[^\n]{0,80}rejected(?: by |[:(])|approval policy is", re.I)
_CANCELLED = re.compile(r"(?:Wall time[^\n]*\n)?aborted\b")
_FAILED = re.compile(
    r"(?:\w+ ){0,2}failed\b|unsupported call|execution error|tool call error|Script failed"
    r"|err: |unknown agent_type"
)
_NOTIFICATION = re.compile(r"\s*<subagent_notification>(.*)</subagent_notification>", re.S)


class _Line(Struct, gc=False):
    timestamp: str | float | None = None
    type: str | None = None
    payload: Raw = values.NULL


class _Typed(Struct, gc=False):
    type: Any = None


_LINE, _TYPED = json.Decoder(_Line), json.Decoder(_Typed | list[Any] | str | None)


class CodexReader(TranscriptReader):
    name = "codex"
    title = "Codex transcripts"
    waiting_tools = frozenset({"wait", "wait_agent", "write_stdin", "request_user_input"})

    @staticmethod
    def confidence(content: Content) -> Confidence:
        if not (_LINE_TYPE.search(content.sample) and b'"payload"' in content.sample):
            return Confidence.NONE
        return Confidence.CERTAIN if looks_like_json(content.sample) else Confidence.WEAK

    def feed(self, record: bytes, transcript: Transcript) -> bool:
        line = values.decode(_LINE, record)
        kind = line.type
        if kind in ("response_item", "event_msg"):
            kind = str(getattr(values.decode(_TYPED, line.payload), "type", None))
        if not (handle := _HANDLERS.get(kind or "")):
            return False
        talk, payload = transcript.conversation(), as_object(parsed(line.payload))
        if talk.thread.inherited and handle is not CodexReader._turn_started:
            if totals := _totals(payload, "total_token_usage"):
                talk.thread.totals = totals
            return False
        return handle(self, talk, payload, values.time_of(line.timestamp))

    def _session(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        thread = talk.thread
        if thread.session and thread.forked and not thread.resting:
            return False  # That of the thread which it was forked from.
        talk.close()
        thread.session, thread.resting = name(payload.get("id")), False
        thread.project = values.project_of(text_of(payload.get("cwd")))
        thread.forked = bool(payload.get("forked_from_id"))
        thread.headless = (
            payload.get("source") == "exec" or payload.get("originator") == "codex_exec"
        )
        _identify(thread, as_object(payload.get("source")).get("subagent"))
        return False

    def _context(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        thread = talk.thread
        thread.model = name(payload.get("model")) or thread.model
        thread.project = thread.project or values.project_of(text_of(payload.get("cwd")))
        return False

    def _turn_started(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        thread, id = talk.thread, name(payload.get("turn_id"))
        # Both ids start with their time, so an older turn is a copy.
        thread.inherited = bool(thread.forked and id and id < (thread.session or ""))
        if not thread.inherited:
            talk.prompted(id or _id(thread, time), time)
            thread.seen = []
        return not thread.inherited

    def _prompt(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        """Older versions write no `task_started`. In newer ones this may steer a turn."""
        thread = talk.thread
        if not thread.turn or (thread.turn.id.startswith(f"{thread.session}:") and thread.seen):
            talk.prompted(_id(thread, time), time)
        thread.seen = ["prompt"]
        return True

    def _message(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        text = text_of(payload.get("content") or payload.get("message"))
        if payload.get("role", "assistant") == "assistant":
            if payload.get("phase") == "commentary":
                talk.went_on(_id(talk.thread, time), time)
            elif talk.thread.turn or not talk.thread.resting:
                talk.answered(_id(talk.thread, time), time, text, sure=False)
            return True
        if found := _NOTIFICATION.match(text):
            notice = as_object(parsed(found[1]))
            task = name(notice.get("agent_id") or notice.get("agent_path"))
            self._statuses({task: notice.get("status")}, time)
        return bool(found)

    def _call(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        if not (id := name(payload.get("call_id"))):
            return False
        tool = name(payload.get("name")) or "shell"
        arguments = payload.get("arguments") or payload.get("input") or payload.get("action")
        talk.called(id, tool, str(arguments).encode(), time)
        if tool == "spawn_agent":
            given = as_object(parsed(text_of(arguments)))
            agent, model = name(given.get("agent_type")) or _DEFAULT_ROLE, name(given.get("model"))
            self.sub_agents.called(Call(id, agent, None, model), time, talk.thread.session)
        elif tool == "send_input":
            given = as_object(parsed(text_of(arguments)))
            self.sub_agents.resumed(name(given.get("target") or given.get("id")) or "", id, time)
        return True

    def _output(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        id, output = name(payload.get("call_id")) or "", payload.get("output")
        text = text_of(output.get("content") if isinstance(output, dict) else output)
        tool, (outcome, result) = talk.tool_of(id), _outcome(text)
        if as_object(output).get("success") is False:
            outcome = "error"
        if tool == "spawn_agent":
            if task := name(as_object(parsed(text)).get("agent_id")):
                self.sub_agents.returned(id, Returned(None, task))
            else:
                self.sub_agents.not_launched(id)
                outcome = outcome if text.startswith("{") or outcome != "ok" else "error"
        elif tool in ("wait", "wait_agent"):
            self._statuses(as_object(as_object(parsed(text)).get("status")), time)
        return talk.returned(id, time, outcome, result.encode())

    def _tokens(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        """The totals are written again whenever a rate limit changes."""
        thread, totals = talk.thread, _totals(payload, "total_token_usage")
        if not totals or totals == thread.totals:
            return False
        before, thread.totals = thread.totals, totals
        if before and totals[0] >= before[0] and totals[1] >= before[1]:
            used = totals[0] - before[0], totals[1] - before[1]
        else:
            used = _totals(payload, "last_token_usage") or totals
        if thread.turn:
            talk.used(Usage(f"{thread.turn.id}:{sum(totals)}", time, *used))
        return bool(thread.turn)

    def _error(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        if turn := talk.thread.turn:
            info = payload.get("codex_error_info")
            kind = name(next(iter(info), None) if isinstance(info, dict) else info)
            status = values.http_status(text_of(payload.get("message")))
            known = kind if kind != "other" and kind and kind.isidentifier() else None
            talk.ended(turn.id, time, API_ERROR, known or status)
        return bool(turn)

    def _turn_complete(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        if not (turn := talk.thread.turn):
            return False
        if answer := text_of(payload.get("last_agent_message")):
            talk.answered(turn.id, time, answer, sure=True)
        if error := payload.get("error"):
            self._error(talk, as_object(error), time)
        elif not turn.ending and (turn.stepped or talk.thread.seen):  # or else it only compacted
            talk.ended(turn.id, time, EMPTY)
        talk.close()
        return True

    def _item(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        item = as_object(payload.get("item"))
        statuses = as_object(item.get("agents_states") or payload.get("statuses"))
        self._statuses(statuses, time)
        return self._prompt(talk, payload, time) if item.get("type") == "UserMessage" else False

    def _turn_aborted(self, talk: Conversation, payload: dict[str, Any], time: int) -> bool:
        talk.interrupted()
        return True

    def _statuses(self, statuses: dict[Any, Any], time: int) -> None:
        for task, status in statuses.items():
            match status:
                case {"completed": report}:
                    judgement: Judgement | None = judge(text_of(report), self.settings)
                case {"errored": "Interrupted"} | "shutdown" | "interrupted":
                    judgement = None
                case {"errored": _}:
                    judgement = Judgement("errored", "task_failed")
                case _:
                    continue
            if task:
                self.sub_agents.notified(task, Ending(time, judgement, None))


_HANDLERS = {
    "session_meta": CodexReader._session,
    "turn_context": CodexReader._context,
    **dict.fromkeys(("task_started", "turn_started"), CodexReader._turn_started),
    "user_message": CodexReader._prompt,
    **dict.fromkeys(("item_completed", "collab_waiting_end"), CodexReader._item),
    **dict.fromkeys(("message", "agent_message"), CodexReader._message),
    **dict.fromkeys(("function_call", "custom_tool_call", "local_shell_call"), CodexReader._call),
    **dict.fromkeys(("function_call_output", "custom_tool_call_output"), CodexReader._output),
    "token_count": CodexReader._tokens,
    "error": CodexReader._error,
    **dict.fromkeys(("task_complete", "turn_complete"), CodexReader._turn_complete),
    "turn_aborted": CodexReader._turn_aborted,
}


def _identify(thread: Thread, source: object) -> None:
    """One that Codex starts by itself, such as for a review, has no call."""
    spawn = as_object(source).get("thread_spawn")
    thread.task, thread.uncalled = thread.session if source else None, bool(source and not spawn)
    if spawn:
        thread.agent = name(as_object(spawn).get("agent_role")) or _DEFAULT_ROLE
        # One that is addressed by a path is spawned with no id, so only its own turns tell of it.
        thread.uncalled = bool(as_object(spawn).get("agent_path"))
    elif source:
        thread.agent = name(as_object(source).get("other") or source) or _DEFAULT_ROLE


def _id(thread: Thread, time: int) -> str:
    return f"{thread.session}:{time}"


def _totals(payload: dict[str, Any], key: str) -> tuple[int, int] | None:
    usage = as_object(as_object(payload.get("info")).get(key))
    return (tokens(usage, "input_tokens"), tokens(usage, "output_tokens")) if usage else None


def _outcome(text: str) -> tuple[ToolOutcome | None, str]:
    """With the part of the output that a repeated call repeats."""
    if text.startswith('{"output"') and (older := as_object(parsed(text))):
        failed = as_object(older.get("metadata")).get("exit_code")
        return "error" if failed else "ok", text_of(older.get("output"))
    header = _HEADER.match(text, 0, 16 * 1024)
    if header and (code := _EXIT_CODE.search(header[0])):
        return "error" if int(code[1]) else "ok", text[header.end() :]
    if _CANCELLED.match(text):
        return None, text
    return "denied" if _DENIED.match(text) else "error" if _FAILED.match(text) else "ok", text
