"""What one line of a Claude Code transcript says about sub-agents.

The format is undocumented and changes often, so any field may be absent or of another type.
"""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

DISPATCH_TOOLS = ("Task", "Agent")
MARKERS = (b'"Task"', b'"Agent"', b"-notification>", b"retrieval_status")
"""A line without one of these, or the id of an open call, says nothing about sub-agents."""

_NOTIFICATION = re.compile(
    r"^[ \t]*<(task|agent)-notification>(.*?)(?:</\1-notification>|\Z)", re.S | re.M
)
_TRAILER = re.compile(r"^(?:agentId: \w+ \(|agentId: \w+$|<usage>)", re.M)
_MAX_TRAILER_CHARS = 2000
_RECEIPT = re.compile(r"Async agent launched|Spawned successfully")
_AGENT_ID = re.compile(r"agentId: ([\w-]+)")
_DURATION = re.compile(r"duration_ms(?:: |>)(\d{1,15})")
_USER_STOPPED = re.compile(
    r"\W*(?:Error: )?\W*(?:Request interrupted by user|Interrupted by user|User rejected"
    r"|The user doesn't want to (?:proceed|take this action)|Tool use (?:was )?rejected)"
)


class Call(NamedTuple):
    """A sub-agent was dispatched."""

    id: str
    agent: str | None
    description: str | None
    model: str | None


class Result(NamedTuple):
    """A tool's answer to a call. For an agent in the background it is only a receipt."""

    call_id: str
    status: str
    """`launched`, `completed`, `failed` or `killed`."""
    text: str
    task_id: str | None
    agent: str | None
    model: str | None
    duration_ms: int | None


class Notice(NamedTuple):
    """A notification about a background task, which may be an agent or a shell command."""

    task_id: str
    status: str
    text: str | None
    """None when the report is elsewhere."""
    duration_ms: int | None = None


def events_in(line: dict[str, Any]) -> Iterator[Call | Result | Notice]:
    content = _object(line.get("message")).get("content")
    blocks = [_object(block) for block in content] if isinstance(content, list) else []
    match line.get("type"):
        case "assistant":
            yield from _calls(blocks)
        case "user":
            yield from _results(blocks, _object(line.get("toolUseResult")))
            yield from _notifications(_text(content))
        case "queue-operation":
            yield from _notifications(_text(line.get("content")))
        case "attachment":
            yield from _notifications(_text(_object(line.get("attachment")).get("prompt")))


def _calls(blocks: list[dict[str, Any]]) -> Iterator[Call]:
    for block in blocks:
        dispatch = block.get("type") == "tool_use" and block.get("name") in DISPATCH_TOOLS
        if dispatch and (call_id := string(block.get("id"))):
            given = _object(block.get("input"))
            yield Call(
                call_id,
                agent=string(given.get("subagent_type")),
                description=string(given.get("description")),
                model=string(given.get("model")),
            )


def _results(blocks: list[dict[str, Any]], extra: dict[str, Any]) -> Iterator[Result | Notice]:
    results = [block for block in blocks if block.get("type") == "tool_result"]
    if len(results) > 1:
        extra = {}  # It describes one of them, and does not say which.
    for block in results:
        text = _text(block.get("content"))
        if text.startswith("<retrieval_status>"):
            yield from _task_output(text)
        elif call_id := string(block.get("tool_use_id")):
            report, trailer = _split_trailer(text)
            duration = extra.get("totalDurationMs")
            yield Result(
                call_id,
                status=_status(block, extra, text),
                text=report,
                task_id=string(extra.get("agentId")) or _group(_AGENT_ID, trailer),
                agent=string(extra.get("agentType")),
                model=string(extra.get("resolvedModel")),
                duration_ms=duration
                if type(duration) is int and duration >= 0
                else _duration(trailer),
            )


def _status(block: dict[str, Any], extra: dict[str, Any], text: str) -> str:
    status = string(extra.get("status")) or "completed"
    if _USER_STOPPED.match(text) and (block.get("is_error") or text.startswith("[")):
        return "killed"
    if block.get("is_error"):
        return "failed"
    # Sub-agents' own files often lack `toolUseResult`, and then only the text tells.
    if status.endswith(("_launched", "_spawned")) or _RECEIPT.match(text):
        return "launched"
    return status


def _split_trailer(text: str) -> tuple[str, str]:
    """Separate the agent's words from the id and usage figures that Claude Code appends."""
    found = _TRAILER.search(text, max(0, len(text) - _MAX_TRAILER_CHARS))
    return (text[: found.start()], text[found.start() :]) if found else (text, "")


def _notifications(text: str) -> Iterator[Notice]:
    for _, body in _NOTIFICATION.findall(text):
        # The report may quote any tag, so fields are looked for only outside it.
        header, has_report, rest = body.partition("<result>")
        report, closed, usage = rest.rpartition("</result>")
        task_id, status = (
            _tag("task-id", header) or _tag("agent-id", header),
            _tag("status", header),
        )
        if task_id and status:
            words = html.unescape(report if closed else rest) if has_report else None
            yield Notice(task_id, status, words, _duration(usage if closed else header))


def _task_output(text: str) -> Iterator[Notice]:
    """A `TaskOutput` result: a log of the agent's tool calls, and then its report."""
    header, _, output = text.partition("<output>")
    output = output.rpartition("</output>")[0] or output
    _, marked, report = output.partition("--- RESULT ---")
    if not marked:
        report = "\n".join(row for row in output.split("\n") if not row.startswith("[Tool: "))
    task_id, status = _tag("task_id", header), _tag("status", header)
    if task_id and status:
        # A log that was cut before its report does not show that there was none.
        yield Notice(task_id, status, report if marked or report.strip() else None)


def string(value: object) -> str | None:
    """Text that is not blank, with any half of a character (JavaScript cuts them) replaced."""
    if isinstance(value, str) and value.strip():
        return value.encode(errors="replace").decode()
    return None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(content: object) -> str:
    """Content is a string, or a list of blocks."""
    parts = [_object(b).get("text") for b in content] if isinstance(content, list) else [content]
    return "\n".join(part for part in parts if isinstance(part, str))


def _tag(name: str, text: str) -> str | None:
    return _group(re.compile(rf"<{name}>\s*([^<\s]+)\s*</{name}>"), text)


def _duration(text: str) -> int | None:
    digits = _group(_DURATION, text)
    return int(digits) if digits else None


def _group(pattern: re.Pattern[str], text: str) -> str | None:
    found = pattern.search(text)
    return found[1] if found else None
