"""Fills the index from Kafka: new records as they come, and a backlog from its newest end."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import cached_property
from math import inf
from typing import Any

from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.connection import admin_client
from fleetpulse.streams.kafka.identity import topic_ids
from fleetpulse.streams.kafka.reading import committed_consumer, decoded, partitions_of
from fleetpulse.streams.kafka.topic_configs import HISTORY_MS
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.serve.history.index import Index, Unusable
from fleetpulse.streams.serve.history.layout import FORGETTING, Gap, Row
from fleetpulse.streams.serve.history.pace import Pace
from fleetpulse.streams.serve.history.search import Found

Listener = Callable[[list[Found]], None]

_WAIT_MS = 10_000  # A fetch returns as soon as there is news, so a long wait only saves CPU.
_BRIEF_MS = 10
_GATHER_SECONDS = 0.2
_CHECK_SECONDS = 5
_EXPIRE_SECONDS = 600
_STALL_SECONDS = 15
_RECORDS_A_POLL = 200
# In offsets. A small first chunk of each partition makes the newest transitions appear early.
_FIRST_CHUNK, _CHUNK = 1000, 5000


class Follower:
    """Lasts for one connection to Kafka. Any error ends it, and the next resumes from the index."""

    def __init__(self, settings: Settings, index: Index, heard: Listener, stack: ExitStack) -> None:
        self._settings, self._index, self._heard, self._stack = settings, index, heard, stack
        self._topics = topics = Topics(settings.prefix).events
        self._partitions = {self._source(tp): tp for tp in partitions_of(settings, topics)}
        self._admin = stack.enter_context(admin_client(settings))
        self._live = self._consumer(_WAIT_MS)
        self._progress, self._pace = index.progress(), Pace()
        self._reached: dict[int, float] = {}
        """By source, the time back to which its backlog has been read."""
        self._found: dict[int, Found] = {}
        """By place, those that are on their way to the index."""
        self._check_at = self._expire_at = 0.0
        self._live.assign(list(self._partitions.values()))
        self._ends = self._check()
        for source, tp in self._partitions.items():
            self._live.seek(tp, self._progress.positions[source])

    @property
    def caught_up(self) -> bool:
        return not (self._ends or self._progress.gaps)

    def step(self) -> None:
        """A bounded piece of work, or a wait for news."""
        if time.monotonic() >= self._check_at:
            self._check()
        pruned = self._prune()
        self._read_news(wait=self.caught_up and not pruned)
        if gaps := self._progress.gaps:
            self._fill(max(gaps, key=lambda gap: self._reached.get(gap.source, inf)))
        if self._progress.expired and self.caught_up:
            starts = self._live.beginning_offsets([*self._partitions.values()], timeout_ms=_WAIT_MS)
            self._index.cut_at({self._source(tp): offset for tp, offset in starts.items()})
            self._progress.expired = False
            self._store([])

    def _check(self) -> dict[int, int]:
        """Return each source's end. A long way to it becomes a gap, so that news comes first."""
        progress, partitions = self._progress, list(self._partitions.values())
        starts = self._live.beginning_offsets(partitions, timeout_ms=_WAIT_MS)
        ends = self._live.end_offsets(partitions, timeout_ms=_WAIT_MS)
        ids = sorted(each[:] for each in topic_ids(self._admin, self._topics).values())
        if ids and len(ids) < len(self._topics):
            raise ConnectionError("A topic is missing.")
        if progress.topics and ids and progress.topics != ids:
            raise Unusable("it is of another cluster, or of a topic that was made anew")
        progress.topics = ids or progress.topics
        for source, tp in self._partitions.items():
            position = progress.positions.setdefault(source, 0)
            if position > ends[tp]:
                raise Unusable(f"{tp.topic} was made anew or cut short")
            if position < starts[tp]:
                progress.expired = True
            if ends[tp] - (start := max(position, starts[tp])) > _FIRST_CHUNK:
                progress.gaps.append(Gap(source, start, ends[tp]))
                self._reached.pop(source, None)
                start = ends[tp]
            if start != position:
                progress.positions[source] = start
                self._live.seek(tp, start)
        self._check_at = time.monotonic() + _CHECK_SECONDS
        return {source: ends[tp] for source, tp in self._partitions.items()}

    def _read_news(self, wait: bool) -> None:
        positions, rows = self._progress.positions, []
        records = self._poll(self._live, _CHECK_SECONDS * 1000 if wait else _BRIEF_MS)
        news = bool(records)
        while records:
            if any(each.offset < positions[self._source(each)] for each in records):
                raise Unusable("a topic was made anew or cut short")
            rows += self._rows(records)
            if len(records) < _RECORDS_A_POLL:
                break
            if len(rows) >= _CHUNK:
                self._check_at = 0  # A flood.
                break
            records = self._poll(self._live, _BRIEF_MS)
        if news or self._ends:
            for source, tp in self._partitions.items():
                # A transaction's marker takes an offset too, so no record tells the position.
                position = self._live.position(tp, _WAIT_MS) or 0
                positions[source] = max(positions[source], position)
            self._store(rows)
            self._ends = {n: end for n, end in self._ends.items() if positions[n] < end}
        if news and wait and self._check_at:
            time.sleep(_GATHER_SECONDS)

    def _fill(self, gap: Gap) -> None:
        tp, consumer = self._partitions[gap.source], self._backlog
        start = max(gap.start, gap.end - (_CHUNK if gap.source in self._reached else _FIRST_CHUNK))
        consumer.assign([tp])
        consumer.seek(tp, start)
        rows: list[Row] = []
        written: list[int] = []
        stalled_at = time.monotonic() + _STALL_SECONDS
        while (consumer.position(tp, _WAIT_MS) or 0) < gap.end:
            polled = self._poll(consumer, 10 * _BRIEF_MS)
            if records := [each for each in polled if start <= each.offset < gap.end]:
                stalled_at = time.monotonic() + _STALL_SECONDS
                written += (each.timestamp for each in records)
                rows += self._rows(records)
            elif time.monotonic() > stalled_at:
                raise TimeoutError(f"{tp} gives no records.")
        self._reached[gap.source] = min(written, default=self._reached.get(gap.source, inf))
        gap.end = start
        too_old = max(written, default=inf) < _horizon()
        if too_old or gap.end == gap.start:
            self._progress.gaps.remove(gap)
        self._store(rows)

    def _rows(self, records: Iterable[Any]) -> list[Row]:
        rows, horizon = [], _horizon()
        for record in records:
            if record.timestamp < horizon:
                self._progress.expired = True
                continue
            for each in decoded(record, decode_transition):
                source, offset = self._source(record), record.offset
                rows.append(Row.of(each, source, offset, record.timestamp, record.value))
                self._found[rows[-1].place] = Found(offset, each)
        self._pace.rest()
        return rows

    def _store(self, rows: list[Row]) -> None:
        kept, found = self._index.add(rows, self._progress), self._found
        forgetting = (row for row in rows if row.type in FORGETTING)
        self._heard([found[row.place] for row in (*forgetting, *kept)])
        found.clear()
        while self._index.evict():
            pass
        self._pace = Pace()  # SQLite held no GIL, so its time calls for no rest.

    def _prune(self) -> bool:
        if time.monotonic() < self._expire_at:
            return False
        if not (dropped := self._index.expire(self._partitions, _horizon())):
            self._expire_at = time.monotonic() + _EXPIRE_SECONDS
        self._pace = Pace()
        return dropped > 0

    @cached_property
    def _backlog(self) -> Any:
        return self._consumer(_BRIEF_MS)

    def _consumer(self, wait_ms: int) -> Any:
        consumer = committed_consumer(
            self._settings, fetch_max_wait_ms=wait_ms, fetch_max_bytes=2**21
        )
        return self._stack.enter_context(closing(consumer))

    def _source(self, of: Any) -> int:
        """Of a partition or a record."""
        return int(of.partition) * len(self._topics) + self._topics.index(of.topic)

    @staticmethod
    def _poll(consumer: Any, timeout_ms: int) -> list[Any]:
        batches = consumer.poll(timeout_ms=timeout_ms, max_records=_RECORDS_A_POLL).values()
        return [record for batch in batches for record in batch]


def _horizon() -> int:
    return now_ms() - HISTORY_MS
