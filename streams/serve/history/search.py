"""A search of the index: its SQL, and the page that it gives."""

import sqlite3
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.events import Transition
from fleetpulse.streams.serve.history.layout import (
    ANY_TYPE,
    NOBODY,
    OFFSET_BITS,
    distinct,
    name_key,
    type_key,
)

Order = Literal["time", "emitted"]
Key = tuple[int, ...]
"""A row's values in its order's columns."""

COLUMNS: dict[Order, tuple[str, ...]] = {
    "time": ("time", "place"),
    "emitted": ("emitted", "time", "place"),
}


@dataclass(frozen=True, kw_only=True)
class Search:
    limit: int
    order: Order = "emitted"
    tenant: str | None = None
    agent: str | None = None
    types: frozenset[str] = frozenset()
    since: int | None = None
    until: int | None = None
    before: Key | None = None
    """The `next` of the page before."""


class Found(NamedTuple):
    offset: int
    transition: Transition


class Page(NamedTuple):
    found: list[Found]
    next: Key | None
    oldest: int | None
    """From this time on, nothing has been dropped."""


def find(db: sqlite3.Connection, search: Search) -> Page:
    """One statement with one row, as each step must win the GIL back from scoring."""
    joined, oldest = db.execute(statement(search)).fetchone()
    fields = (row.split(" ") for row in joined.split(",")) if joined else ()
    rows = sorted(((tuple(map(int, key)), value) for *key, value in fields), reverse=True)
    found = [
        Found(key[-1] % 2**OFFSET_BITS, decode_transition(bytes.fromhex(value)))
        for key, value in rows[: search.limit]
    ]
    return Page(found, rows[search.limit - 1][0] if len(rows) > search.limit else None, oldest)


def statement(search: Search) -> str:
    """Only integers are written into it."""
    columns = COLUMNS[search.order]
    scope, conditions = _scope(search)
    places = (
        f"SELECT place FROM transitions INDEXED BY {scope}_{search.order} "
        f"WHERE {' AND '.join([*conditions, _types(search), *_bounds(search)])} "
        f"ORDER BY {' DESC, '.join(columns)} DESC LIMIT {search.limit + 1}"
    )
    row = " || ' ' || ".join([*columns, "hex(value)"])
    rows = f"SELECT group_concat({row}) FROM transitions WHERE place IN ({places})"
    return f"SELECT ({rows}), {_oldest(search)}"


def _scope(search: Search) -> tuple[str, list[str]]:
    tenant = None if search.tenant is None else f"tenant = {name_key(search.tenant)}"
    if search.agent is not None:
        agent = f"agent = {name_key(search.agent)}"
        return "agent", [agent, tenant or f"tenant IN ({distinct('tenant', agent)})"]
    return ("tenant", [tenant]) if tenant else ("fleet", [])


def _types(search: Search) -> str:
    keys = ", ".join(str(type_key(each)) for each in search.types)
    return f"type IN ({keys})" if keys else ANY_TYPE


def _bounds(search: Search) -> list[str]:
    bounds = [] if search.since is None else [f"time >= {search.since:d}"]
    until, before = search.until, search.before
    if search.order == "time" and until is not None and before:
        # SQLite seeks by one upper bound, which may be the looser of two.
        before = min(before, (until, 0))
        until = None
    if until is not None:
        bounds.append(f"time < {until:d}")
    if before:
        values = ", ".join(f"{each:d}" for each in before)
        bounds.append(f"({', '.join(COLUMNS[search.order])}) < ({values})")
    return bounds


def _oldest(search: Search) -> str:
    first = f"SELECT min(time) FROM transitions INDEXED BY fleet_time WHERE {ANY_TYPE}"
    cut = "SELECT max(emitted) FROM cuts"
    if search.tenant is not None:
        cut += f" WHERE tenant IN ({NOBODY}, {name_key(search.tenant)})"
    return f"max(({first}), coalesce(({cut}), 0))"
