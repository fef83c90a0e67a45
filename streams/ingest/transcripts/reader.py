"""What the readers of all programs share. `score` and `--follow` feed them the same lines."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.json_records import json_records
from fleetpulse.streams.ingest.files.reader import Reader
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.transcripts.conversation import Conversation, Shared
from fleetpulse.streams.ingest.transcripts.state import Thread, Threads, TranscriptState
from fleetpulse.streams.ingest.transcripts.sub_agents import SubAgents

NO_STEP = "no prompt, step or answer"
_BATCH = 1000


class Transcript:
    """One file, as far as it has been read."""

    def __init__(
        self, path: Path | None, threads: Threads, shared: Shared, modified_ms: int, live: bool
    ) -> None:
        self.path, self.modified_ms = path, modified_ms
        self._threads, self._shared, self._live = threads, shared, live
        self.conversations = {key: Conversation(t, shared, live) for key, t in threads.items()}

    def conversation(self, key: str = "") -> Conversation:
        if not (found := self.conversations.get(key)):
            thread = self._threads[key] = Thread()
            found = self.conversations[key] = Conversation(thread, self._shared, self._live)
        return found


class TranscriptReader(Reader):
    why_no_actions = "nothing was asked in it, or the program has changed its format"
    waiting_tools: ClassVar[frozenset[str]]

    def __init__(
        self, settings: Settings, tenant: str, tally: Tally, state: TranscriptState | None = None
    ) -> None:
        super().__init__(settings, tenant, tally)
        self.sub_agents = SubAgents(state or TranscriptState(), tenant)
        self._shared = Shared(self.name, self.waiting_tools, settings, tenant, self.sub_agents)
        self._shared.uncounted = tally.turns

    @abstractmethod
    def feed(self, record: bytes, transcript: Transcript) -> bool:
        """Take one record, and say whether it mattered. Raises Refused, and takes the next."""

    def open(
        self, path: Path | None, threads: Threads, modified_ms: int, live: bool = False
    ) -> Transcript:
        return Transcript(path, threads, self._shared, modified_ms, live)

    def read(self, content: Content) -> Iterator[Action]:
        transcript = self.open(content.path, {}, content.modified_ms)
        tally, out, feed = self.tally, self._shared.out, self.feed
        read = mapped = refused = 0
        for number, record in json_records(content):
            read += 1
            try:
                mapped += feed(record, transcript)
            except Refused as refusal:
                refused += 1
                if number == content.unfinished_line and refusal.code == "undecodable":
                    tally.ignored["still being written"] += 1
                else:
                    content.refuse(number, refusal)
            if len(out) > _BATCH:
                yield from self.take_steps()
        for conversation in transcript.conversations.values():
            conversation.finish()
        for task in self.sub_agents.unreported:
            self.sub_agents.end_task(task)
        tally.read += read
        tally.mapped += mapped
        if ignored := read - mapped - refused:
            tally.ignored[NO_STEP] += ignored
        yield from self.take_steps()

    def finish(self) -> Iterator[Action]:
        """Only now, because any file can hold the launch or the result that another lacks."""
        pending, cancelled = len(self.sub_agents.pending), len(self.sub_agents.cancelled)
        self.tally.pending += pending
        self.tally.cancelled += cancelled
        self.tally.mapped = max(0, self.tally.mapped - pending - cancelled)
        yield from self.take_unnamed()
        yield from self.sub_agents.dispatches()
        yield from self.sub_agents.idles()

    def take_steps(self) -> list[AgentAction]:
        out = self._shared.out
        taken = out.copy()
        out.clear()
        return taken

    def take_unnamed(self) -> Iterator[AgentAction]:
        """A sub-agent's steps that still have no name count as its caller's."""
        while self._shared.unnamed:
            task, steps = self._shared.unnamed.popitem()
            if agent := self.sub_agents.name_of(task):
                for step in steps:
                    step.agent = agent
            elif self.settings.sub_agents_only:
                self.sub_agents.forget_steps(task)
                continue
            yield from steps
