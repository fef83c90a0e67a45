"""The SQLite database. One thread writes, and any may search.

SQLite works without the GIL, but each statement must win it back from scoring. So they are few
and large.
"""

import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from msgspec import DecodeError, json

from fleetpulse.schemas.refusal import Refused
from fleetpulse.streams.serve.history import forgetting, layout
from fleetpulse.streams.serve.history.layout import ANY_TYPE, NOBODY, OFFSET_BITS, Progress, Row
from fleetpulse.streams.serve.history.search import Page, Search, find

MAX_BYTES = 2 * 2**30
MEMORY_BYTES = 32 * 2**20
"""The cap of an index that has no file, and the least of one that has."""
_ROWS_A_STATEMENT = 1000
_EVICTED_PART = 50  # of all rows, at a time
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_WRITER = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -8192;
PRAGMA wal_autocheckpoint = 8192; PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = ON;
"""
_ROW = f"({', '.join('?' * len(Row._fields))})"
_CUT = (
    "INSERT INTO cuts VALUES (?, ?) "
    "ON CONFLICT (tenant) DO UPDATE SET emitted = max(emitted, excluded.emitted)"
)


class Unusable(Exception):
    """The index must be rebuilt. The message says why."""


class Index:
    def __init__(self, file: Path | None) -> None:
        """With no file, it is kept in memory."""
        self._file = file
        self._writer = self._reader = _Connection(file)
        try:
            with self._writer.use() as db:
                db.executescript(_WRITER)
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version == 0:
                    db.executescript(layout.SCHEMA)
                elif version != layout.VERSION:
                    raise Unusable("it has another release's layout")
            if file:
                self._reader = _Connection(file)
        except BaseException:
            self.close()
            raise

    def search(self, search: Search) -> Page:
        with self._reader.use() as db:
            return find(db, search)

    def progress(self) -> Progress:
        with self._writer.use() as db:
            (stored,) = db.execute("SELECT json FROM progress").fetchone() or (b"",)
            return json.decode(stored, type=Progress)

    def add(self, rows: Sequence[Row], progress: Progress) -> Sequence[Row]:
        """Both or neither, so a restart resumes exactly. Returns the rows that were kept."""
        with self._transaction() as db:
            rows = forgetting.applied(db, rows)
            for start in range(0, len(rows), _ROWS_A_STATEMENT):
                some = rows[start : start + _ROWS_A_STATEMENT]
                values = ", ".join([_ROW] * len(some))
                db.execute(f"INSERT OR IGNORE INTO transitions VALUES {values}", [*chain(*some)])
            db.execute("UPDATE progress SET json = ?", [json.encode(progress)])
        return rows

    def cut_at(self, starts: Mapping[int, int]) -> None:
        """Note that transitions before these offsets, by source, may be missing."""
        first = "SELECT emitted FROM transitions WHERE place >= ? AND place < ? ORDER BY place"
        with self._writer.use() as db:
            firsts = [
                db.execute(f"{first} LIMIT 1", _places(*e)).fetchone() for e in starts.items()
            ]
            db.execute(_CUT, [NOBODY, min((each[0] for each in firsts if each), default=0)])

    def expire(self, sources: Iterable[int], before: int) -> int:
        """Drop some of what was written before that time, and return how many."""
        old = (
            "place IN (SELECT place FROM transitions WHERE place >= ? AND place < ? "
            f"ORDER BY place LIMIT {_ROWS_A_STATEMENT}) AND written < ?"
        )
        dropped = 0
        with self._transaction() as db:
            for source in sources:
                bounds = *_places(source), before
                dropped += db.execute(f"DELETE FROM transitions WHERE {old}", bounds).rowcount
            if dropped:
                db.execute(_CUT, [NOBODY, before])
            else:
                db.execute("DELETE FROM forgotten WHERE emitted < ?", [before])
        return dropped

    def evict(self) -> int:
        """Over the cap, drop the oldest of the tenant that has most. Return how many."""
        with self._writer.use() as db:
            (used,) = db.execute(
                "SELECT (page_count - freelist_count) * page_size "
                "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            ).fetchone()
        if used <= self.max_bytes():
            return 0
        with self._transaction() as db:
            largest = db.execute(
                "SELECT tenant, sum(count(*)) OVER () FROM transitions "
                "GROUP BY tenant ORDER BY count(*) DESC LIMIT 1"
            ).fetchone()
            if largest is None:
                return 0
            tenant, total = largest
            oldest = (
                f"FROM transitions INDEXED BY tenant_emitted WHERE tenant = {tenant} "
                f"AND {ANY_TYPE} ORDER BY emitted, time LIMIT {total // _EVICTED_PART + 1}"
            )
            (last,) = db.execute(f"SELECT max(emitted) FROM (SELECT emitted {oldest})").fetchone()
            db.execute(_CUT, [tenant, last + 1])
            return db.execute(
                f"DELETE FROM transitions WHERE place IN (SELECT place {oldest})"
            ).rowcount

    def max_bytes(self) -> int:
        """It leaves at least as much of its disk free as it takes."""
        if self._file is None:
            return MEMORY_BYTES
        room = shutil.disk_usage(self._file).free + self._file.stat().st_size
        return max(MEMORY_BYTES, min(MAX_BYTES, room // 2))

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._writer.use() as db, db:
            db.execute("BEGIN")
            yield db


def delete(file: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        Path(f"{file}{suffix}").unlink(missing_ok=True)


def _places(source: int, offset: int = 0) -> tuple[int, int]:
    return source << OFFSET_BITS | offset, (source + 1) << OFFSET_BITS


class _Connection:
    def __init__(self, file: Path | None) -> None:
        self._lock = threading.Lock()
        self._db = sqlite3.connect(
            file or ":memory:", isolation_level=None, check_same_thread=False, cached_statements=8
        )
        self._db.execute("PRAGMA temp_store = MEMORY")  # /tmp may be read-only

    @contextmanager
    def use(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._db
            except (Refused, DecodeError) as error:
                raise Unusable("it is damaged") from error
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                    raise Unusable(f"it is damaged ({error})") from error
                raise

    def close(self) -> None:
        with self._lock:
            self._db.close()
