"""Synthetic Claude Code transcripts: mostly ordinary tool calls, and now and then a sub-agent."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from msgspec import json

from fleetpulse.schemas.times import format_time

_WORDS = "the a test module returns error when file is read and value of config def self import"
_AGENTS = ("Explore", "Plan", "general-purpose", "reviewer", "tester")
_TOOLS = ("Read", "Bash", "Edit", "Grep")
_GAP_MS, _CALLS_A_TURN, _TASKS = 2000, 15, 1000


class Transcripts:
    def __init__(self, seed: int, start_ms: int, dispatch_every: int) -> None:
        self.dispatches = 0
        self._rng, self._dispatch_every = Random(seed), dispatch_every
        self._times, self._calls = count(start_ms, _GAP_MS), count()
        sentences = (" ".join(self._rng.choices(_WORDS.split(), k=12)) for _ in range(20_000))
        self._prose = "".join(f"{each.capitalize()}.\n" for each in sentences)

    def write(self, file: Path, size: int) -> None:
        """One session of at least `size` bytes, in which every call has its result."""
        with file.open("wb") as out:
            while out.tell() < size:
                out.writelines(self._exchange(file.stem))

    def _exchange(self, session: str) -> Iterator[bytes]:
        number = next(self._calls)
        call_id = f"toolu_{number:024}"
        details: dict[str, Any]
        if number % self._dispatch_every == 0:
            self.dispatches += 1
            tool, text = "Agent", self._text(3000)
            if self._rng.random() < 0.05:
                text = f"I cannot proceed without the credentials.\n\n{text}"
            agent = self._rng.choice(_AGENTS)
            given = {
                "subagent_type": agent,
                "description": f"Look at part {number % _TASKS}",
                "prompt": self._text(1000),
            }
            details = {"status": "completed", "totalDurationMs": _GAP_MS, "content": text}
        else:
            tool, text = self._rng.choice(_TOOLS), self._text(1000)
            given, details = {"command": self._text(150)}, {"stdout": text, "stderr": ""}
        if number % _CALLS_A_TURN == 0:
            answer = {"type": "text", "text": self._text(800)}
            yield self._line(session, "assistant", answer, self._reply(f"end{number}", "end_turn"))
            yield self._line(session, "user", {"type": "text", "text": self._text(200)})
        reply = self._reply(str(number), "tool_use")
        call = {"type": "tool_use", "id": call_id, "name": tool, "input": given}
        result: dict[str, Any] = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        result["is_error"] = tool == "Bash" and self._rng.random() < 0.1
        yield self._line(session, "assistant", {"type": "text", "text": self._text(300)}, reply)
        yield self._line(session, "assistant", call, reply)
        yield self._line(session, "user", result, toolUseResult=details)

    def _reply(self, id: str, stop_reason: str) -> dict[str, Any]:
        usage = {
            "input_tokens": 3,
            "cache_creation_input_tokens": self._rng.randrange(2000),
            "cache_read_input_tokens": self._rng.randrange(20_000, 100_000),
            "output_tokens": self._rng.randrange(500),
            "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
            "service_tier": "standard",
        }
        head = {"model": "claude-opus", "id": f"msg_{id:0>24}", "type": "message"}
        return head | {"stop_reason": stop_reason, "stop_sequence": None, "usage": usage}

    def _line(
        self,
        session: str,
        role: str,
        block: dict[str, Any],
        reply: dict[str, Any] | None = None,
        **extra: object,
    ) -> bytes:
        line = {
            "parentUuid": f"{self._rng.getrandbits(144):036x}",
            "isSidechain": False,
            "cwd": "/home/user/project",
            "sessionId": session,
            "gitBranch": "main",
            "type": role,
            "message": {"role": role, "content": [block], **(reply or {})},
            "userType": "external",
            "entrypoint": "cli",
            "version": "2.1.178",
            "uuid": f"{self._rng.getrandbits(144):036x}",
            "timestamp": format_time(next(self._times)),
        }
        return json.encode(line | extra) + b"\n"

    def _text(self, median: int) -> str:
        size = min(100_000, 20 + round(median * self._rng.lognormvariate(0, 1.2)))
        start = self._rng.randrange(len(self._prose) - size)
        return self._prose[start : start + size]
