"""Claude Code transcripts: each sub-agent that returned is a dispatch."""

import re
from collections.abc import Iterator

from fleetpulse.schemas.actions import Action, Dispatch
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.ingest.files.content import Content
from fleetpulse.streams.ingest.files.idle import with_final_idle
from fleetpulse.streams.ingest.files.json_records import looks_like_json
from fleetpulse.streams.ingest.files.reader import Confidence, Reader
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.transcripts.transcript import Transcript

_LINE_TYPE = re.compile(
    rb'"type"\s*:\s*"(?:user|assistant|system|summary|progress|attachment'
    rb'|queue-operation|file-history-snapshot|permission-mode|last-prompt)"'
)
_OWN_KEY = re.compile(rb'"(?:parentUuid|leafUuid|isSidechain|isSnapshotUpdate|toolUseResult)"\s*:')
_COMMON_KEY = re.compile(rb'"sessionId"\s*:|"message"\s*:\s*\{')


class ClaudeCodeReader(Reader):
    name = "claude-code"
    title = "Claude Code transcripts"
    why_no_actions = "no sub-agent ran to its end, or Claude Code has changed its format"

    def __init__(self, settings: Settings, tenant: str, tally: Tally) -> None:
        super().__init__(settings, tenant, tally)
        self._transcript = Transcript(settings, tenant)
        self._quiet_lines = 0

    @staticmethod
    def confidence(content: Content) -> Confidence:
        if _OWN_KEY.search(content.sample):
            confidence = Confidence.CERTAIN
        elif _LINE_TYPE.search(content.sample) and _COMMON_KEY.search(content.sample):
            confidence = Confidence.LIKELY
        else:
            return Confidence.NONE
        return confidence if looks_like_json(content.sample) else Confidence.WEAK

    def read(self, content: Content) -> Iterator[Action]:
        for action in with_final_idle(self._dispatches(content)):
            self.tally.mapped += isinstance(action, Dispatch)
            yield action

    def finish(self) -> Iterator[Action]:
        # Counted only now, because a later file can hold the result that an earlier one lacks.
        pending, cancelled = len(self._transcript.pending), len(self._transcript.cancelled)
        self.tally.pending += pending
        self.tally.cancelled += cancelled
        if (ignored := self._quiet_lines - pending - cancelled) > 0:
            self.tally.ignored["no sub-agent's result"] += ignored
        return iter(())

    def _dispatches(self, content: Content) -> Iterator[Dispatch]:
        number = 0
        for number, line in content.lines():
            self.tally.read += 1
            try:
                dispatches = self._transcript.feed(line)
            except Refused as refusal:
                if number == content.unfinished_line and refusal.code == "undecodable":
                    self.tally.ignored["still being written"] += 1
                else:
                    content.refuse(number, refusal)
            else:
                self._quiet_lines += not dispatches
                yield from dispatches
        for task_id in self._transcript.unreported:
            self._quiet_lines -= 1  # Its notification turns out to have been the result.
            try:
                yield from self._transcript.end_task(task_id)
            except Refused as refusal:
                content.refuse(number, refusal)
