"""Claude Code: its session files, its sub-agents' files, and `--output-format stream-json`."""

import re
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from fleetpulse.schemas.vocabulary import ToolOutcome
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.json_records import looks_like_json
from fleetpulse.streams.ingest.files.reader import Confidence
from fleetpulse.streams.ingest.outcomes import TURN_LIMIT, Judgement
from fleetpulse.streams.ingest.transcripts import values
from fleetpulse.streams.ingest.transcripts.claude_lines import Block, Line, Message, decode_line
from fleetpulse.streams.ingest.transcripts.claude_reports import USER_STOPPED, Notice, Reports
from fleetpulse.streams.ingest.transcripts.conversation import API_ERROR, Conversation
from fleetpulse.streams.ingest.transcripts.reader import Transcript, TranscriptReader
from fleetpulse.streams.ingest.transcripts.state import Call, Thread, Usage
from fleetpulse.streams.ingest.transcripts.values import as_object, name, parsed, text_of

_LINE_TYPE = re.compile(
    rb'"type"\s*:\s*"(?:user|assistant|system|summary|progress|attachment|result'
    rb'|queue-operation|file-history-snapshot|permission-mode|last-prompt|api-request-route)"'
)
_OWN_KEY = re.compile(
    rb'"(?:parentUuid|leafUuid|isSidechain|isSnapshotUpdate|toolUseResult|parent_tool_use_id)"\s*:'
)
_COMMON_KEY = re.compile(rb'"(?:sessionId|session_id)"\s*:|"message"\s*:\s*\{')

_DISPATCH_TOOLS = ("Task", "Agent")
_FINAL = ("end_turn", "stop_sequence", "refusal")
_HEADLESS = ("sdk-cli", "claude-code-github-action")
_NEVER_ASKS = ("bypassPermissions", "dontAsk")
_WORKFLOW_AGENT = "workflow-subagent"

_COMMAND = re.compile(r"\s*<command-(?:name|message)>")
_NOT_A_PROMPT = re.compile(
    r"\s*(?:<(?:local-command-\w+|bash-\w+|user-memory-input)>|Stop hook feedback"
    r"|Caveat: The messages below|This session is being continued from)"
)
_ONLY_REMINDERS = re.compile(r"(?:\s*<system-reminder>.*?</system-reminder>)*+\s*", re.S)
_DENIED = re.compile(
    r"(?:<tool_use_error>)?(?:Error: )?(?:Permission (?:to|for) [^\n]{0,500}(?:denied|rejected)"
    r"|Claude requested permissions? to|This (?:Bash )?command [^\n]{0,80}requires? approval"
    r"|PreToolUse:\S+ hook|Agent type '[^']*' has been denied)"
)
_CANCELLED = re.compile(
    r"(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled: parallel tool call)"
    r"|\W*(?:Error: )?\W*(?:Request interrupted|Interrupted) by user"
)
_ERROR_TYPES = {
    "UnknownAgentType": re.compile(r"(?:Error: )?Agent type '[^']*' not found"),
    "InputValidationError": re.compile(r"(?:<tool_use_error>)?InputValidationError"),
}


class ClaudeCodeReader(TranscriptReader):
    name = "claude-code"
    title = "Claude Code transcripts"
    waiting_tools = frozenset(
        {*_DISPATCH_TOOLS, "AskUserQuestion", "ExitPlanMode", "TaskOutput", "BashOutput", "Sleep"}
    )

    @staticmethod
    def confidence(content: Content) -> Confidence:
        if _OWN_KEY.search(content.sample):
            confidence = Confidence.CERTAIN
        elif _LINE_TYPE.search(content.sample) and _COMMON_KEY.search(content.sample):
            confidence = Confidence.LIKELY
        else:
            return Confidence.NONE
        return confidence if looks_like_json(content.sample) else Confidence.WEAK

    def feed(self, record: bytes, transcript: Transcript) -> bool:
        line = decode_line(record)
        kind, message = line.type, line.message
        if type(message) is Message and (kind == "assistant" or kind == "user"):
            talk, time = _conversation(line, transcript), _time(line, transcript)
            if kind == "assistant":
                return self._assistant(talk, line, message, time, record)
            return self._user(talk, line, message, time, record)
        if kind in ("system", "result"):
            return self._system(line, record, transcript)
        if kind in ("attachment", "queue-operation") and _may_notify(record):
            attachment = as_object(parsed(line.attachment))
            if attachment.get("type") == "max_turns_reached":
                talk, time = _conversation(line, transcript), _time(line, transcript)
                talk.ended(_id(line, record), time, TURN_LIMIT)
                return True
            text = text_of(attachment.get("prompt") or parsed(line.content))
            return line.timestamp is not None and self._reports.notices(
                text, _time(line, transcript)
            )
        return False

    @property
    def _reports(self) -> Reports:
        return Reports(self.sub_agents, self.settings)

    def _assistant(
        self, talk: Conversation, line: Line, message: Message, time: int, record: bytes
    ) -> bool:
        id, content, thread = _id(line, record), message.content, talk.thread
        blocks = [Block("text", content)] if isinstance(content, str) else content or []
        made_up = message.model == "<synthetic>"
        if line.is_api_error_message or made_up:
            text = _text(blocks)
            if line.is_api_error_message or text.startswith("API Error"):
                talk.ended(id, time, API_ERROR, values.http_status(text))
                return True
            return False
        if message.model != thread.model:
            thread.model = name(message.model) or thread.model
        if line.attribution_agent and thread.task:
            thread.agent = thread.agent or name(line.attribution_agent)
        if not thread.turn:
            talk.went_on(id, time)
        stop = message.stop_reason
        for block in blocks:
            if block.type == "tool_use" and block.id and not block.id.isspace():
                talk.called(block.id, block.name, block.input, time)
                if block.name in _SPECIAL_TOOLS:
                    self._special_call(talk, block.id, block, time)
            elif block.type == "text" and stop != "tool_use":
                talk.answered(id, time, _text(blocks), sure=stop in _FINAL)
            elif stop in _FINAL and not (thread.turn and thread.turn.ending):
                talk.answered(id, time, "", sure=False)  # Its text, if it has any, comes next.
            elif stop not in _FINAL:
                talk.went_on(id, time)
        if usage := message.usage:
            counts = Usage(message.id or id, time, usage.whole_input, usage.output_tokens)
            talk.used(counts, final=stop is not None)
        return True

    def _special_call(self, talk: Conversation, id: str, block: Block, time: int) -> None:
        given = as_object(parsed(block.input))
        if block.name in _DISPATCH_TOOLS:
            agent, task, model = map(
                name, map(given.get, ("subagent_type", "description", "model"))
            )
            self.sub_agents.called(Call(id, agent, task, model), time, talk.thread.session)
        elif block.name == "SubagentHandback":
            talk.handed_back(time, text_of(given.get("message")))

    def _user(
        self, talk: Conversation, line: Line, message: Message, time: int, record: bytes
    ) -> bool:
        content = message.content or ""
        if not isinstance(content, str):
            results = [block for block in content if block.type == "tool_result"]
            if results:
                return sum(self._result(talk, line, b, len(results), time) for b in results) > 0
            content = _text(content)
        if self._reports.notices(content, time) and not talk.thread.task:
            talk.noticed()
        elif content.startswith("[Request interrupted by user"):
            talk.interrupted()
        elif talk.thread.task:
            # A message starts another run of a sub-agent that was called, unless it is mid-call.
            turn = talk.thread.turn
            if not turn or not (turn.calls or talk.thread.uncalled):
                talk.prompted(_id(line, record), time)
        elif _COMMAND.match(content):
            talk.commanded()
        elif (
            line.is_meta
            or line.is_compact_summary
            or _NOT_A_PROMPT.match(content)
            or (content and _ONLY_REMINDERS.fullmatch(content))
        ):
            return False
        else:
            if line.permission_mode in _NEVER_ASKS and (line.entrypoint or "").startswith("sdk-"):
                talk.thread.headless = True
            talk.prompted(_id(line, record), time)
        return True

    def _result(self, talk: Conversation, line: Line, block: Block, of: int, time: int) -> bool:
        if not (id := block.tool_use_id):
            return False
        tool = talk.tool_of(id)
        if tool and tool not in _SPECIAL_TOOLS and not block.is_error:
            return talk.returned(id, time, "ok", block.content)
        text = text_of(parsed(block.content))
        outcome, error_type = _outcome(line, text) if block.is_error else ("ok", None)
        known = talk.returned(id, time, outcome, block.content, error_type)
        # It describes one result, and does not say which.
        extra = (parsed(line.tool_use_result) or parsed(line.stream_result)) if of == 1 else None
        if text.startswith("<retrieval_status>"):
            self._reports.task_output(text, time)
        elif tool == "SendMessage":
            if task := _addressee(as_object(extra)) if outcome == "ok" else None:
                self.sub_agents.resumed(task, id, time)
        elif tool == "StructuredOutput" and outcome == "ok":
            talk.ended(id, time, Judgement("clean"))
        elif id in self.sub_agents.runs or (not tool and "status" in as_object(extra)):
            refused = outcome in (None, "denied") and not USER_STOPPED.match(text)
            if refused or error_type:
                self.sub_agents.not_launched(id)
            else:
                self._reports.result(id, time, text, bool(block.is_error), extra)
        else:
            return known
        return True

    def _system(self, line: Line, record: bytes, transcript: Transcript) -> bool:
        if line.type == "system" and line.subtype not in _SYSTEM_LINES:
            return False
        talk, time = _conversation(line, transcript), _time(line, transcript)
        id, fields, turn = _id(line, record), as_object(parsed(record)), talk.thread.turn
        if line.subtype == "init":
            if not talk.thread.seen:
                talk.prompted(id, time)
            talk.thread.seen = []
        elif line.subtype == "task_notification":
            task, status = name(fields.get("task_id")) or "", str(fields.get("status"))
            self._reports.notice(Notice(task, status, text_of(fields.get("summary")) or None), time)
            talk.thread.seen = [task]  # The next `init` is no prompt.
        elif line.subtype == "permission_denied":
            call_id = name(fields.get("tool_use_id")) or ""
            self.sub_agents.not_launched(call_id)
            talk.returned(call_id, time, "denied", text_of(fields.get("message")).encode())
        elif line.type == "system":
            if turn and turn.ending:
                talk.close()
        else:
            if (line.subtype or "").startswith("error_max"):
                talk.ended(id, time, TURN_LIMIT)
            elif not fields.get("is_error") and line.subtype in ("success", None):
                talk.answered(id, time, text_of(fields.get("result")), sure=True)
            elif (turn or not talk.thread.resting) and not (turn and turn.ending == API_ERROR):
                talk.ended(id, time, Judgement("errored", "is_error"))
            talk.close()
        return True


_SPECIAL_TOOLS = frozenset(
    {*_DISPATCH_TOOLS, "SendMessage", "SubagentHandback", "StructuredOutput", "TaskOutput"}
    | {"AgentOutputTool"}
)
_SYSTEM_LINES = ("turn_duration", "init", "task_notification", "permission_denied")


def _conversation(line: Line, transcript: Transcript) -> Conversation:
    task = line.stream_parent or ((line.agent_id or "sidechain") if line.is_sidechain else "")
    talk = transcript.conversations.get(task)
    if not talk:
        talk = transcript.conversation(task)
        if task:
            _identify(talk.thread, task, transcript)
    thread = talk.thread
    if not thread.project:
        thread.project = values.project_of(line.cwd)
    if not thread.turn:
        thread.session = name(line.session_id or line.stream_session)
        thread.headless = line.entrypoint in _HEADLESS or bool(line.stream_session)
    return talk


def _identify(thread: Thread, task: str, transcript: Transcript) -> None:
    """A sub-agent's type is in a file beside its own."""
    thread.task, path = name(task), transcript.path
    if first := transcript.conversations.get(""):
        thread.project = first.thread.project
    if path and task in path.name:
        about = _read_small(path.with_name(f"{path.name.partition('.')[0]}.meta.json"))
        if about.get("agentType") != about.get("name"):  # A teammate's may be its instance's.
            thread.agent = name(about.get("agentType"))
        if thread.agent == _WORKFLOW_AGENT or path.parent.parent.name == "workflows":
            thread.agent, thread.uncalled = thread.agent or _WORKFLOW_AGENT, True


def _read_small(path: Path) -> dict[str, object]:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < 64 * 1024:
            return as_object(parsed(path.read_bytes()))
    return {}


def _time(line: Line, transcript: Transcript) -> int:
    """`stream-json` dates some lines or none."""
    if not line.stream_session:
        return values.time_of(line.timestamp)
    thread = transcript.conversation().thread
    if timestamp := line.timestamp or line.stream_time:
        thread.dated = values.time_of(timestamp)
    return thread.dated or transcript.modified_ms


def _id(line: Line, record: bytes) -> str:
    return line.uuid or xxh3_64_hexdigest(record)


def _text(blocks: list[Block]) -> str:
    return "\n".join(block.text for block in blocks if block.type == "text" and block.text)


def _may_notify(record: bytes) -> bool:
    return b"-notification>" in record or b"<teammate-" in record or b"max_turns_r" in record


def _outcome(line: Line, text: str) -> tuple[ToolOutcome | None, str | None]:
    """Of a result that is marked as an error, with its type."""
    if _CANCELLED.match(text):
        return None, None
    if line.tool_denial_kind or USER_STOPPED.match(text) or _DENIED.match(text):
        return "denied", None
    return "error", next((kind for kind, start in _ERROR_TYPES.items() if start.match(text)), None)


def _addressee(result: dict[str, object]) -> str | None:
    """The agent that a `SendMessage` has set to work."""
    teammate = name(as_object(result.get("routing")).get("target"))
    return name(result.get("resumedAgentId")) or (teammate and teammate.lstrip("@"))
