"""Reads the new actions in growing files. Sending them is the caller's job."""

import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from hashlib import blake2b
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.decoding import decode_json_action
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MINUTE_MS, SECOND_MS
from fleetpulse.streams.ingest.files.content import BLANKS, NOT_UTF8, oversized, transcoded
from fleetpulse.streams.ingest.files.tally import Problem, Tally
from fleetpulse.streams.ingest.follow.detection import PROGRAMS, NotFollowable, detect_format
from fleetpulse.streams.ingest.follow.position import Position
from fleetpulse.streams.ingest.follow.store import State
from fleetpulse.streams.ingest.follow.watch import FileStat, Watch
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.ingest.otel.files import OtlpReader
from fleetpulse.streams.ingest.otel.span import Span
from fleetpulse.streams.ingest.transcripts.reader import NO_STEP, Transcript
from fleetpulse.streams.ingest.transcripts.sub_agents import SubAgents

MAX_BATCH = 50_000
MAX_SENT_IDS = 50_000
MAX_REMEMBERED = 10_000
"""Of each: open calls, unmatched notices, ended calls, and files that have gone."""
REPORT_WAIT_MS = 15 * MINUTE_MS
END_WAIT_MS = {True: 3 * SECOND_MS, False: MINUTE_MS}
"""The quiet that ends a turn, by whether the program has said that its answer was the last."""


class Follower:
    """Each `poll` moves `state` past the actions it returns: save it once they are safe."""

    def __init__(
        self,
        watch: Watch,
        state: State,
        settings: Settings,
        tenant: str,
        format_name: str | None = None,
    ) -> None:
        self.state = state
        self.tally = Tally()
        self.repeats = 0
        self.spans: list[Span] = []
        """Those that the last poll read. A worker makes their actions."""
        self.moved = False
        """Whether the last poll changed the state."""
        self._watch, self._tenant, self._format_name = watch, tenant, format_name
        self._settings = settings
        self._readers = {
            name: reader(settings, tenant, self.tally, state.transcripts)
            for name, reader in PROGRAMS.items()
        }
        self._sub_agents = SubAgents(state.transcripts, tenant)
        self._sent = set(state.sent)
        self._cancelled_before = self._sub_agents.cancelled
        self._counted: set[bytes] = set()
        self._warned: set[bytes] = set()

    def poll(self, now_ms: int, stopped: Callable[[], bool] = lambda: False) -> list[Action]:
        """The new actions, oldest first. A backlog comes in several batches."""
        files, positions = self._watch.survey(), self.state.positions
        changed = [p for p in files if p not in positions or positions[p].stat != files[p]]
        by_inode = {p.stat.inode: p for p in positions.values() if p.stat} if changed else {}
        actions: list[Action] = []
        self.spans = []

        def enough() -> bool:
            return len(actions) + len(self.spans) >= MAX_BATCH or stopped()

        for path in self._watch.denied:
            self._warn_once(path, "Permission denied")
        self.moved = False
        for path in sorted(changed, key=lambda path: (files[path].modified_ns, path)):
            if enough():
                break
            try:
                with open(path, "rb") as file:  # noqa: PTH123
                    known = [positions.get(path), by_inode.get(files[path].inode)]
                    position = self._resume(path, file, known)
                    transcript = self._open(path, position, files[path], now_ms)
                    for action in self._read(path, file, position, transcript, enough):
                        actions.append(action)
                    position.stat = None if enough() else files[path]
            except FileNotFoundError:
                continue
            except OSError as error:
                self._warn_once(path, error.strerror or str(error))
        if not enough():
            self._end_unreported(files, now_ms)
            self._end_quiet_turns(files, now_ms)
        waiting = bool(self.state.transcripts.endings)
        for reader in self._readers.values():
            actions += reader.take_steps()
            actions += reader.take_unnamed()
        actions += self._sub_agents.dispatches(now_ms)
        self.moved |= waiting or bool(actions)
        actions = self._unsent(actions)
        if self.moved:
            self._evict(files)
        return actions

    def summary(self) -> Tally:
        self.tally.pending = len(self._sub_agents.pending)
        self.tally.cancelled = len(self._sub_agents.cancelled - self._cancelled_before)
        return self.tally

    def _resume(self, path: bytes, file: BinaryIO, known: list[Position | None]) -> Position:
        """Go on from this name's position or, after a rename, this inode's. Else start again."""
        matching = next((each for each in known if each and each.matches(file)), None)
        position = deepcopy(matching) if matching else Position()
        position.stat = None
        self.state.positions.pop(path, None)
        self.state.positions[path] = position
        self.moved = True
        if position.format_name is None:
            try:
                position.format_name = detect_format(
                    file, self._format_name, path in self._watch.paths
                )
            except NotFollowable as why:
                self._warn_once(path, str(why))
        return position

    def _open(
        self, path: bytes, position: Position, stat: FileStat | None, now_ms: int
    ) -> Transcript | None:
        """None for a file of actions. One that was left long ago holds no turn that is hung."""
        if not (reader := self._readers.get(position.format_name or "")):
            return None
        modified_ms = stat.modified_ns // 10**6 if stat else now_ms
        live = now_ms - modified_ms < self._settings.run_abandon_seconds * SECOND_MS
        return reader.open(Path(os.fsdecode(path)), position.threads, modified_ms, live)

    def _read(
        self,
        path: bytes,
        file: BinaryIO,
        position: Position,
        transcript: Transcript | None,
        enough: Callable[[], bool],
    ) -> Iterator[Action]:
        if position.format_name is None:
            return
        if path not in self._counted:
            self._counted.add(path)
            self.tally.files[position.format_name] += 1
        for line in position.advance(file):
            try:
                yield from self._actions_in(path, line, position, transcript)
            except Refused as refusal:
                problem = Problem(os.fsdecode(path), position.line, refusal.reason)
                self.tally.refuse(refusal.code, problem)
            if enough():
                break
        for conversation in transcript.conversations.values() if transcript else ():
            conversation.settle()
        position.update_checksum(file)
        earlier = self.state.unreported
        self.state.unreported = {t: earlier.get(t, path) for t in self._sub_agents.unreported}

    def _actions_in(
        self, path: bytes, line: bytes | None, position: Position, transcript: Transcript | None
    ) -> Sequence[Action]:
        if line is None:
            self.tally.read += 1
            raise oversized()
        record = line.removeprefix(BOM_UTF8).strip(BLANKS)
        if not record:
            return []
        self.tally.read += 1
        if text := transcoded(record):
            self._warn_once(path, NOT_UTF8)
            record = text
        if transcript:
            reader = self._readers[position.format_name or ""]
            if reader.feed(record, transcript):
                self.tally.mapped += 1
            else:
                self.tally.ignored[NO_STEP] += 1
            return reader.take_steps()
        if position.format_name == OtlpReader.name:
            decoded = decode_spans(record, "json", self._settings, tenant=self._tenant)
            self.spans += decoded.spans
            if refusal := next(iter(decoded.examples.values()), None):
                raise refusal
            self.tally.mapped += 1
            return []
        position.running_hash = blake2b(position.running_hash + record, digest_size=12).digest()
        action = decode_json_action(record, tenant=self._tenant)
        # With an id, a worker can drop what is sent again after a crash.
        action.id = action.id or f"line:{position.running_hash.hex()}"
        self.tally.mapped += 1
        return [action]

    def _end_unreported(self, files: dict[bytes, FileStat], now_ms: int) -> None:
        """A followed file has no end, so one that has gone quiet is taken to be finished."""
        for task_id, path in list(self.state.unreported.items()):
            if path not in files or now_ms - files[path].modified_ns // 10**6 >= REPORT_WAIT_MS:
                del self.state.unreported[task_id]
                self.moved = True
                if task_id in self._sub_agents.unreported:
                    self._sub_agents.end_task(task_id)

    def _end_quiet_turns(self, files: dict[bytes, FileStat], now_ms: int) -> None:
        for path, position in self.state.positions.items():
            for key, thread in position.threads.items():
                if (turn := thread.turn) and (turn.ending or turn.usage):
                    stat = files.get(path)
                    wait_ms = END_WAIT_MS[bool(turn.ending and turn.sure)]
                    quiet = not stat or now_ms - stat.modified_ns // 10**6 >= wait_ms
                    if quiet and (transcript := self._open(path, position, stat, now_ms)):
                        transcript.conversation(key).went_quiet()
                        self.moved = True

    def _unsent(self, actions: list[Action]) -> list[Action]:
        """Drop the ids that were sent before: resumed sessions and rewritten files repeat them."""
        fresh = []
        for action in sorted(actions, key=attrgetter("time")):
            key = repr((action.tenant, getattr(action, "agent", None), action.id))
            digest = int.from_bytes(blake2b(key.encode(), digest_size=8).digest())
            if digest not in self._sent:
                self._sent.add(digest)
                self.state.sent.append(digest)
                fresh.append(action)
        self.repeats += len(actions) - len(fresh)
        return fresh

    def _evict(self, files: dict[bytes, FileStat]) -> None:
        state = self.state
        self._sent.difference_update(state.sent[:-MAX_SENT_IDS])
        del state.sent[:-MAX_SENT_IDS]
        state.transcripts.trim(MAX_REMEMBERED)
        for path in [path for path in state.positions if path not in files][:-MAX_REMEMBERED]:
            del state.positions[path]
        self._counted &= files.keys()
        self._warned &= files.keys() | self._watch.denied

    def _warn_once(self, path: bytes, reason: str) -> None:
        if path not in self._warned:
            self._warned.add(path)
            self.tally.warn(Problem(os.fsdecode(path), None, reason))
