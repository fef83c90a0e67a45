"""Lines in the shapes that Claude Code writes."""

import json
from pathlib import Path
from typing import Any

Line = dict[str, Any]
SAMPLES = Path(__file__).parents[1] / "fixtures" / "transcripts"
TRAILER = "agentId: a1 (for resuming)\n<usage>total_tokens: 9\nduration_ms: 1234</usage>"


def jsonl(*lines: Line) -> bytes:
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def line(kind: str, second: int, **fields: Any) -> Line:
    stamp = f"2026-03-01T10:{second // 60:02}:{second % 60:02}.000Z"
    return {"parentUuid": None, "sessionId": "s1", "type": kind, "timestamp": stamp, **fields}


def call(
    id: str, agent: str | None = "scout", *, at: int = 0, tool: str = "Task", **given: Any
) -> Line:
    given = {"subagent_type": agent, "description": "Map the code", "prompt": "Look.", **given}
    block = {"type": "tool_use", "id": id, "name": tool, "input": given}
    return line("assistant", at, message={"content": [block]})


def result(id: str, text: str, *, at: int = 10, is_error: bool = False, **extra: Any) -> Line:
    blocks = [{"type": "text", "text": text}, {"type": "text", "text": TRAILER}]
    block = {"type": "tool_result", "tool_use_id": id, "content": text if is_error else blocks}
    details = f"Error: {text}" if is_error else {"status": "completed", **extra}
    content = [{**block, "is_error": is_error}]
    return line("user", at, message={"content": content}, toolUseResult=details)


def receipt(id: str, task: str, *, at: int = 1) -> Line:
    text = f"Async agent launched successfully.\nagentId: {task} (internal ID)"
    block = {"type": "tool_result", "tool_use_id": id, "content": text}
    details = {"status": "async_launched", "agentId": task}
    return line("user", at, message={"content": [block]}, toolUseResult=details)


def notification(task: str, text: str | None, *, status: str = "completed", at: int = 20) -> Line:
    """With no text, in the older form."""
    tag, report = ("agent", "") if text is None else ("task", f"<result>{text}</result>\n")
    body = f"<{tag}-id>{task}</{tag}-id>\n<status>{status}</status>\n{report}"
    return line("queue-operation", at, content=f"<{tag}-notification>\n{body}</{tag}-notification>")


def task_output(task: str, output: str, *, status: str = "completed", at: int = 30) -> Line:
    text = (
        f"<retrieval_status>success</retrieval_status>\n\n<task_id>{task}</task_id>\n\n"
        f"<status>{status}</status>\n\n<output>\n{output}\n</output>"
    )
    block = {"type": "tool_result", "tool_use_id": "poll", "content": text}
    return line("user", at, message={"content": [block]})


def prompt(text: str = "Fix it.", *, at: int = 0, **fields: Any) -> Line:
    return line("user", at, **{"cwd": "/srv/shop", "message": {"content": text}, **fields})


def answer(text: str, *, at: int = 5, stop: str | None = "end_turn", **fields: Any) -> Line:
    message = {"content": [{"type": "text", "text": text}], "stop_reason": stop}
    return line("assistant", at, message=message, **fields)
