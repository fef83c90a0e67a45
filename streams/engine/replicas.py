"""Copies of changelog partitions, as raw bytes: the standbys, and those that are being restored."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, NoReturn

from faust.types import TP

from fleetpulse.streams.engine.entries import is_plain
from fleetpulse.streams.engine.fetcher import Fetcher
from fleetpulse.streams.engine.interface import Preview, RecordBatch
from fleetpulse.streams.engine.turns import Foreground
from fleetpulse.streams.kafka.topic_configs import TOMBSTONE_SECONDS

_RESTORE_BYTES, _STANDBY_BYTES = 8 * 2**20, 2**20  # of one fetch
_PATIENCE_SECONDS = 0.05  # so that a standby catches up even on a worker with a backlog
_LINGER_SECONDS = 0.1  # between the fetches of standbys that have caught up


@dataclass
class Replica:
    preview: Preview | None = None
    position: int = 0
    entries: dict[bytes, bytes] = field(default_factory=dict)
    previews: dict[bytes, Any] = field(default_factory=dict)
    plain: bool = True
    """No entry has been a chunk, or in an unknown format."""
    warm: bool = False
    """It has been at the end of its partition."""
    read_at: float = inf

    def apply(self, batch: RecordBatch) -> None:
        if batch.start != self.position:
            return
        entries, previews = self.entries, self.previews
        if batch.reset is not None:
            entries.clear()
            previews.clear()
            self.warm = False
        start, read = (self.preview.key_start, self.preview.of) if self.preview else (b"", None)
        for record in batch.records:
            key, value = record.key or b"", record.value
            if value is None:
                entries.pop(key, None)
                previews.pop(key, None)
                continue
            if not (plain := is_plain(key, value)):
                self.plain = False
            if read and key.startswith(start):
                preview = previews[key] = read(value) if plain else None
                if preview is not None:
                    entries.pop(key, None)
                    continue
            entries[key] = value
        self.position = batch.end
        self.warm |= not batch.behind


class Replicas:
    def __init__(
        self, options: dict[str, Any], seconds: Callable[[], float], foreground: Foreground
    ) -> None:
        self.held: dict[TP, Replica] = {}
        self.offsets_read = 0
        """Of the replicas that were not warm, which shows that a restore is moving."""
        self._fetcher, self._seconds, self._foreground = Fetcher(options), seconds, foreground
        self._awaited: set[TP] = set()
        self._wanted, self._advanced = asyncio.Event(), asyncio.Event()

    def keep(self, tps: Iterable[TP], previews: Mapping[str, Preview | None]) -> None:
        """Follow these, and free the others."""
        self.held = {tp: self.held.get(tp) or Replica(previews[tp.topic]) for tp in tps}
        self._awaited &= self.held.keys()
        self._wanted.set()

    def is_warm(self, tp: TP) -> bool:
        return tp in self.held and self.held[tp].warm

    async def read_to(self, tp: TP, end: int) -> None:
        self._awaited.add(tp)
        self._expire(tp)
        while self.held[tp].position < end:
            await self._advanced.wait()
        self._awaited.discard(tp)

    async def run(self, on_warm: Callable[[], None]) -> NoReturn:
        await self._fetcher.start()
        while True:
            while not self.held:
                self._wanted.clear()
                await self._wanted.wait()
            for tp in self.held:
                self._expire(tp)
            # A restore has partitions waiting for it. A standby must not hold up those that run.
            wanted = {tp: r.position for tp, r in self.held.items() if tp in self._awaited}
            most = _RESTORE_BYTES if wanted else _STANDBY_BYTES
            wanted = wanted or {tp: r.position for tp, r in self.held.items()}
            batches = await self._fetcher.fetch(wanted, most)
            behind = False
            for tp, batch in batches.items():
                if replica := self.held.get(tp):
                    warm, replica.read_at = replica.warm, self._seconds()
                    replica.apply(batch)
                    behind |= batch.behind
                    if not warm:
                        self.offsets_read += batch.end - batch.start
                        if replica.warm:
                            on_warm()
            self._advanced.set()
            self._advanced.clear()
            if behind and not self._awaited:
                await self._foreground.pause(_PATIENCE_SECONDS)
            elif not self._awaited:
                await asyncio.sleep(_LINGER_SECONDS)

    def _expire(self, tp: TP) -> None:
        """Compaction may have taken a tombstone that a replica was too long away to see."""
        if self._seconds() - self.held[tp].read_at > TOMBSTONE_SECONDS / 2:
            self.held[tp] = Replica(self.held[tp].preview)
