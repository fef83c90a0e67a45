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
_GAP_MS = 2000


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
            given = {"subagent_type": agent, "description": "Look", "prompt": self._text(1000)}
            details = {"status": "completed", "totalDurationMs": _GAP_MS, "content": text}
        else:
            tool, text = self._rng.choice(_TOOLS), self._text(1000)
            given, details = {"command": self._text(150)}, {"stdout": text, "stderr": ""}
        call = {"type": "tool_use", "id": call_id, "name": tool, "input": given}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        yield self._line(session, "assistant", {"type": "text", "text": self._text(300)})
        yield self._line(session, "assistant", call)
        yield self._line(session, "user", result, toolUseResult=details)

    def _line(self, session: str, role: str, block: dict[str, Any], **extra: object) -> bytes:
        line = {
            "parentUuid": f"{self._rng.getrandbits(144):036x}",
            "isSidechain": False,
            "cwd": "/home/user/project",
            "sessionId": session,
            "gitBranch": "main",
            "type": role,
            "message": {"role": role, "content": [block]},
            "uuid": f"{self._rng.getrandbits(144):036x}",
            "timestamp": format_time(next(self._times)),
        }
        return json.encode(line | extra) + b"\n"

    def _text(self, median: int) -> str:
        size = min(100_000, 20 + round(median * self._rng.lognormvariate(0, 1.2)))
        start = self._rng.randrange(len(self._prose) - size)
        return self._prose[start : start + size]
