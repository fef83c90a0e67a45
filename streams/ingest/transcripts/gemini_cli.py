"""Gemini CLI: the chats in `~/.gemini/tmp`, as one document or as JSON Lines.

In JSON Lines a message is written again, under its id, whenever it changes.
"""

import re
from pathlib import Path
from typing import Any

from msgspec import json

from fleetpulse.schemas.vocabulary import ToolOutcome
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.json_records import looks_like_json
from fleetpulse.streams.ingest.files.reader import Confidence
from fleetpulse.streams.ingest.outcomes import TURN_LIMIT
from fleetpulse.streams.ingest.transcripts import values
from fleetpulse.streams.ingest.transcripts.conversation import API_ERROR, Conversation
from fleetpulse.streams.ingest.transcripts.reader import Transcript, TranscriptReader
from fleetpulse.streams.ingest.transcripts.state import Thread, Usage
from fleetpulse.streams.ingest.transcripts.values import as_object, name, text_of, tokens

_OWN_KEY = re.compile(rb'"projectHash"\s*:|"type"\s*:\s*"gemini"')
_OBJECT = json.Decoder(dict[str, Any])

_WORKSPACE = re.compile(r"Workspace Directories:\W*\n\s*\S (.+)\n|working in the directory: (.+)\n")
_NOT_A_PROMPT = re.compile(r"\s*(?:<(?:session_context|state_snapshot|hook_context)>|System: |$)")
_COMMAND = re.compile(r"\s*/[\w:-]+(?:\s|$)")
_CANCELLED = re.compile(r"Request cancelled|User cancelled the request")
_STOPPED = re.compile(r"The session has reached the maximum number|(?:A p|System: P)otential loop")
_DENIED = re.compile(r"User (?:denied|did not allow)|denied by policy", re.I)
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,9})$", re.M)
_PROCESS_ID = re.compile(r"Process Group PGID: \d+")
_HASH = re.compile(r"[0-9a-f]{64}")
_HASH_CHARS = 8


class GeminiCliReader(TranscriptReader):
    name = "gemini-cli"
    title = "Gemini CLI transcripts"
    waiting_tools = frozenset({"ask_user", "read_background_output"})

    @staticmethod
    def confidence(content: Content) -> Confidence:
        if not _OWN_KEY.search(content.sample):
            return Confidence.NONE
        return Confidence.CERTAIN if looks_like_json(content.sample) else Confidence.WEAK

    def feed(self, record: bytes, transcript: Transcript) -> bool:
        fields, talk = values.decode(_OBJECT, record), transcript.conversation()
        if "sessionId" in fields and name(fields["sessionId"]) != talk.thread.session:
            talk.close()
            _identify(talk.thread, fields, transcript.path)
        messages = (as_object(fields.get("$set")) or fields).get("messages")
        found = messages if isinstance(messages, list) else [fields]
        return sum(self._message(talk, as_object(each)) for each in found) > 0

    def _message(self, talk: Conversation, message: dict[str, Any]) -> bool:
        kind, id, thread = message.get("type"), name(message.get("id")), talk.thread
        if not id or kind not in ("user", "gemini", "error", "info"):
            return False
        time, text = values.time_of(message.get("timestamp")), text_of(message.get("content"))
        if kind == "user" and text.startswith("<session_context>"):
            found = _WORKSPACE.search(text)
            thread.project = (found and values.project_of(found[1] or found[2])) or thread.project
        # The whole history is written again after it has been compressed or resumed.
        if time < thread.dated or (id in thread.seen and kind != "gemini"):
            return False
        if id not in thread.seen:
            thread.seen = [*thread.seen, id] if time == thread.dated else [id]
        thread.dated = time
        if kind == "gemini":
            self._model_message(talk, id, time, text, message)
        elif kind == "user" and _COMMAND.match(text):
            talk.commanded()
        elif kind == "user" and not _NOT_A_PROMPT.match(text):
            talk.prompted(id, time)
        elif not thread.turn:
            return False
        elif kind == "error" and (not thread.turn.ending or "API Error" in text):
            talk.ended(id, time, API_ERROR, values.http_status(text.replace("\\", "")))
        elif kind == "info" and _CANCELLED.match(text):
            talk.interrupted()
        elif _STOPPED.match(text):
            talk.ended(id, time, TURN_LIMIT)
        else:
            return False
        return True

    def _model_message(
        self, talk: Conversation, id: str, time: int, text: str, message: dict[str, Any]
    ) -> None:
        thread, calls = talk.thread, message.get("toolCalls")
        thread.model = name(message.get("model")) or thread.model
        if text.strip() and not calls and not text.startswith("[The previous response was"):
            talk.answered(id, time, text, sure=False)
        elif thread.turn or not thread.resting or calls:
            talk.went_on(id, time)
        try:
            if usage := as_object(message.get("tokens")):
                counts = tokens(usage, "input", "tool"), tokens(usage, "output", "thoughts")
                talk.used(Usage(id, time, *counts))
        finally:  # A refused count loses no call.
            for call in map(as_object, calls if isinstance(calls, list) else ()):
                _tool_call(talk, id, time, call)


def _tool_call(talk: Conversation, message_id: str, time: int, call: dict[str, Any]) -> None:
    id = f"{message_id}:{name(call.get('id'))}"  # Some models number their calls from one.
    if id not in talk.thread.seen and call.get("status") in ("success", "error", "cancelled"):
        talk.thread.seen.append(id)
        result = _PROCESS_ID.sub("", _response(call))
        ended = max(time, values.time_of(call.get("timestamp", time)))
        talk.called(id, name(call.get("name")), json.encode(call.get("args")), time)
        talk.returned(id, ended, _outcome(call["status"], result), result.encode())


def _identify(thread: Thread, header: dict[str, Any], path: Path | None) -> None:
    """Until a message gives the working folder, the chat's own place stands in for it."""
    thread.session, thread.resting, thread.dated = name(header["sessionId"]), False, 0
    folders = [each.parent.name for each in (path.parents if path else ()) if each.name == "chats"]
    project = folders[0] if folders and folders[0] else name(header.get("projectHash"))
    thread.project = (
        project[:_HASH_CHARS] if project and _HASH.fullmatch(project) else name(project)
    )
    if header.get("kind") == "subagent":
        thread.task, thread.agent, thread.uncalled = thread.session, "gemini-subagent", True


def _response(call: dict[str, Any]) -> str:
    parts = call.get("result")
    found = (as_object(as_object(each).get("functionResponse")) for each in _listed(parts))
    texts = (value for each in found for value in as_object(each.get("response")).values())
    return "\n".join(map(str, texts))


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _outcome(status: str, result: str) -> ToolOutcome | None:
    if status != "success":
        return (
            "denied" if _DENIED.search(result, 0, 300) else "error" if status == "error" else None
        )
    codes = _EXIT_CODE.findall(result[-300:])
    return "error" if codes and int(codes[-1]) else "ok"
