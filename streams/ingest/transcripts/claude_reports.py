"""The ways in which Claude Code tells a caller how its sub-agents have ended."""

import html
import re
from collections.abc import Iterator
from textwrap import dedent
from typing import Any, NamedTuple

from fleetpulse.schemas.settings.inputs import InputSettings
from fleetpulse.streams.ingest.outcomes import TURN_LIMIT, Judgement, judge
from fleetpulse.streams.ingest.transcripts.state import Ending, Returned
from fleetpulse.streams.ingest.transcripts.sub_agents import UNREPORTED, SubAgents
from fleetpulse.streams.ingest.transcripts.values import as_object, name, parsed, text_of

USER_STOPPED = re.compile(
    r"\W*(?:Error: )?\W*(?:Request interrupted by user|Interrupted by user|User rejected"
    r"|The user doesn't want to (?:proceed|take this action)|Tool use (?:was )?rejected)"
)

_FAILED = frozenset({"failed", "error", "errored"})
_CANCELLED = frozenset({"killed", "stopped", "cancelled", "interrupted"})
_ENDED = _FAILED | _CANCELLED | {"completed"}

_NOTIFICATION = re.compile(
    r"^[ \t]*<(task|agent)-notification>(.*?)(?:</\1-notification>|\Z)", re.S | re.M
)
_TEAMMATE = re.compile(
    r'^<teammate-message teammate_id="([^"]+)"(?:\s+\w+="[^"]*")*>(.*?)(?:</teammate-message>|\Z)',
    re.S | re.M,
)
_TRAILER = re.compile(r"^(?:agentId: \w+ \(|agentId: \w+$|<usage>)", re.M)
_MAX_TRAILER_CHARS = 2000
_FRAME = re.compile(r"^\[Subagent hand-back\].*?The report follows:\n?", re.M)
_RECEIPT = re.compile(r"Async agent launched|Spawned successfully")
_AGENT_ID = re.compile(r"agentId: ([\w-]+)|agent_id: ([^\s@]+)")
_DURATION = re.compile(r"duration_ms(?:: |>)(\d{1,15})")
_TURN_LIMIT = re.compile(r"\s*(?:NOTE: this agent )?stopped at its \d+-turn limit")
_SUMMARY = re.compile(r'<summary>(?:Agent ".*" )?(.*?)</summary>', re.S)


class Notice(NamedTuple):
    """A notification about a background task, which may be an agent or a shell command."""

    task: str
    status: str
    text: str | None
    """None when the report is elsewhere."""
    summary: str = ""
    duration_ms: int | None = None


class Reports:
    def __init__(self, sub_agents: SubAgents, settings: InputSettings) -> None:
        self._sub_agents, self._settings = sub_agents, settings

    def result(self, call_id: str, time: int, text: str, failed: bool, extra: Any) -> None:
        """Of a call that launches a sub-agent. `extra` is the line's `toolUseResult`."""
        extra = as_object(extra)
        report, trailer = _split_trailer(text)
        found = _AGENT_ID.search(trailer or text[:_MAX_TRAILER_CHARS])
        status = _status(text, failed, extra)
        task = name(extra.get("agentId")) or name(str(extra.get("agent_id") or "").split("@")[0])
        if not task and found and (trailer or status == "launched"):
            task = name(found[1] or found[2])
        ending = None
        if status != "launched":
            duration = extra.get("totalDurationMs")
            known = type(duration) is int and 0 <= duration < 10**15
            if status in _FAILED:
                judgement: Judgement | None = Judgement("errored", "is_error")
            elif extra.get("turnLimit") or _TURN_LIMIT.match(report):
                judgement = TURN_LIMIT
            else:
                judgement = self._judge(Notice("", status, _bare(report, extra)))
            ending = Ending(time, judgement, duration if known else _duration(trailer))
        agent, model = name(extra.get("agentType")), name(extra.get("resolvedModel"))
        self._sub_agents.returned(call_id, Returned(ending, task, agent, model))

    def notices(self, text: str, time: int) -> bool:
        """Whether the text holds any."""
        found = False
        for notice in _notifications(text):
            found = True
            self.notice(notice, time)
        for teammate, message in _TEAMMATE.findall(text):
            found, task = True, name(teammate.split("@")[0]) or ""
            signal = as_object(parsed(message)) if message.lstrip().startswith("{") else {}
            if not signal.get("type"):
                self._sub_agents.said(task, Ending(time, judge(message, self._settings), None))
            elif signal.get("idleReason") in ("failed", "interrupted"):
                self.notice(Notice(task, signal["idleReason"], None), time, last_word=True)
            elif signal["type"] == "idle_notification":
                self._sub_agents.stopped(task, time)
        return found

    def notice(self, notice: Notice, time: int, last_word: bool = False) -> None:
        if notice.status in _ENDED:
            ending = Ending(time, self._judge(notice), notice.duration_ms)
            if last_word:
                self._sub_agents.said(notice.task, ending)
            self._sub_agents.notified(notice.task, ending)

    def task_output(self, text: str, time: int) -> None:
        """A `TaskOutput` result: a log of the agent's tool calls, and then its report."""
        header, _, output = text.partition("<output>")
        output = output.rpartition("</output>")[0] or output
        _, marked, report = output.partition("--- RESULT ---")
        if not marked:
            report = "\n".join(row for row in output.split("\n") if not row.startswith("[Tool: "))
        task, status = _tag("task_id", header), _tag("status", header)
        if task and status:
            # A log that was cut before its report does not show that there was none.
            self.notice(Notice(task, status, report if marked or report.strip() else None), time)

    def _judge(self, notice: Notice) -> Judgement | None:
        if notice.status in _CANCELLED:
            return None
        if notice.status in _FAILED or notice.summary.startswith("failed"):
            return Judgement("errored", "task_failed")
        if _TURN_LIMIT.match(notice.summary):
            return TURN_LIMIT
        if (summary := judge(notice.summary, self._settings)).rule == "failure_message":
            return summary
        return UNREPORTED if notice.text is None else judge(_bare(notice.text, {}), self._settings)


def _status(text: str, failed: bool, extra: dict[str, Any]) -> str:
    status = name(extra.get("status")) or "completed"
    if USER_STOPPED.match(text) and (failed or text.startswith("[")):
        return "killed"
    if failed:
        return "failed"
    # Sub-agents' own files often lack `toolUseResult`, and then only the text tells.
    if status.endswith(("_launched", "_spawned")) or _RECEIPT.match(text):
        return "launched"
    return status


def _bare(report: str, extra: dict[str, Any]) -> str:
    """The agent's own words, without the frame that newer versions put around them."""
    frame = _FRAME.search(report)
    if isinstance(extra.get("content"), list):
        notes = extra.get("harnessNoteCount")
        return text_of(extra["content"][notes if type(notes) is int else 0 :])
    return dedent(report[frame.end() :]) if frame else report


def _split_trailer(text: str) -> tuple[str, str]:
    """Separate the agent's words from the id and usage figures that Claude Code appends."""
    found = _TRAILER.search(text, max(0, len(text) - _MAX_TRAILER_CHARS))
    return (text[: found.start()], text[found.start() :]) if found else (text, "")


def _notifications(text: str) -> Iterator[Notice]:
    for _, body in _NOTIFICATION.findall(text):
        # The report may quote any tag, so fields are looked for only outside it.
        header, has_report, rest = body.partition("<result>")
        report, closed, usage = rest.rpartition("</result>")
        task, status = _tag("task-id", header) or _tag("agent-id", header), _tag("status", header)
        if task and status:
            words = html.unescape(report if closed else rest) if has_report else None
            summary = _SUMMARY.search(html.unescape(header[:_MAX_TRAILER_CHARS]))
            duration_ms = _duration(usage if closed else header)
            yield Notice(task, status, words, summary[1] if summary else "", duration_ms)


def _tag(tag: str, text: str) -> str | None:
    found = re.search(rf"<{tag}>\s*([^<\s]+)\s*</{tag}>", text)
    return name(found[1]) if found else None


def _duration(text: str) -> int | None:
    found = _DURATION.search(text)
    return int(found[1]) if found else None
