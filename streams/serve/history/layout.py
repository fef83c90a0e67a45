"""The index's tables, and how a Kafka record becomes a row."""

from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct, field

from fleetpulse.schemas.events import FORGOTTEN_TYPES, Transition

VERSION = 2
"""Raise it with any change to this file. An index of another version is rebuilt."""

NOBODY = 0
"""The `agent` of a tenant's own transition, and the `tenant` of a cut in the whole fleet."""
OFFSET_BITS = 48

# `type` comes before the time in every index. A search merges the types that it wants, so a rare
# one is found as quickly as a common one. SQLite ends each index with `place`. `forgotten` is for
# the transitions that are read after the one that forgets them, as in a backlog.
SCHEMA = f"""
BEGIN;
CREATE TABLE transitions (
    place INTEGER PRIMARY KEY, time INTEGER, emitted INTEGER, written INTEGER,
    tenant INTEGER, agent INTEGER, type INTEGER, value BLOB
);
CREATE INDEX fleet_time ON transitions (type, time);
CREATE INDEX fleet_emitted ON transitions (type, emitted, time);
CREATE INDEX tenant_time ON transitions (tenant, type, time);
CREATE INDEX tenant_emitted ON transitions (tenant, type, emitted, time);
CREATE INDEX agent_time ON transitions (agent, tenant, type, time);
CREATE INDEX agent_emitted ON transitions (agent, tenant, type, emitted, time);
CREATE TABLE cuts (tenant INTEGER PRIMARY KEY, emitted INTEGER);
CREATE TABLE forgotten (
    tenant INTEGER, agent INTEGER, emitted INTEGER, PRIMARY KEY (tenant, agent)
) WITHOUT ROWID;
CREATE TABLE progress (json BLOB);
INSERT INTO progress VALUES (CAST('{{}}' AS BLOB));
PRAGMA user_version = {VERSION};
COMMIT;
"""


def distinct(column: str, where: str = "1") -> str:
    """SQL for the values of a column that leads an index, at one seek each."""
    least = f"SELECT min({column}) FROM transitions WHERE {where}"
    return (
        f"WITH RECURSIVE seen(value) AS ({least} UNION ALL "
        f"SELECT ({least} AND {column} > seen.value) FROM seen WHERE seen.value IS NOT NULL) "
        "SELECT value FROM seen WHERE value IS NOT NULL"
    )


ANY_TYPE = f"type IN ({distinct('type')})"


class Row(NamedTuple):
    place: int
    """Its source, then its offset. It breaks ties, alike on every worker."""
    time: int
    emitted: int
    written: int
    """The record's timestamp, from which its age counts, as it does in Kafka."""
    tenant: int
    agent: int
    type: int
    value: bytes
    """The record as it came, which is half the size of its JSON."""

    @classmethod
    def of(cls, each: Transition, source: int, offset: int, written: int, value: bytes) -> "Row":
        agent = NOBODY if each.agent is None else name_key(each.agent)
        times = each.time, each.emitted or each.time, written
        keys = name_key(each.tenant), agent, type_key(each.type)
        return cls(source << OFFSET_BITS | offset, *times, *keys, value)


class Gap(Struct, array_like=True):
    """Offsets of one source that have yet to be read."""

    source: int
    start: int
    end: int


class Progress(Struct):
    """How much of Kafka is in the index. A source is one partition of one topic, as a number."""

    topics: list[tuple[str, str, str]] = field(default_factory=list)
    """The `TopicId` of each."""
    positions: dict[int, int] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    expired: bool = False
    """Some records were too old to be read, and no cut says so yet."""


@lru_cache(maxsize=4096)
def name_key(name: str) -> int:
    """A hash, so that an index's size does not depend on the names."""
    digest = blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def type_key(name: str) -> int:
    return crc32(name.encode()) >> 1


FORGETTING = frozenset(map(type_key, FORGOTTEN_TYPES))
