"""Keeps out of the index all that an agent or a tenant raised before it was forgotten.

A tenant's agents are each forgotten by a transition of their own, and may return before its comes.
"""

import sqlite3
from collections.abc import Sequence

from msgspec import json

from fleetpulse.streams.serve.history.layout import FORGETTING, Row

# Each takes a JSON array of [tenant, agent, emitted], so that it is one statement.
_GIVEN = (
    "SELECT json_extract(value, '$[0]') AS tenant, json_extract(value, '$[1]') AS agent, "
    "json_extract(value, '$[2]') AS emitted FROM json_each(?)"
)
_NOTE = (
    f"INSERT INTO forgotten {_GIVEN} WHERE true "
    "ON CONFLICT DO UPDATE SET emitted = max(emitted, excluded.emitted)"
)
_DELETE = (
    f"DELETE FROM transitions WHERE place IN (SELECT place FROM ({_GIVEN}) AS gone "
    "CROSS JOIN transitions AS t "
    "ON t.agent = gone.agent AND t.tenant = gone.tenant AND t.emitted <= gone.emitted)"
)
_KNOWN = (
    f"SELECT f.tenant, f.agent, f.emitted FROM ({_GIVEN}) AS asked "
    "CROSS JOIN forgotten AS f ON f.tenant = asked.tenant AND f.agent = asked.agent"
)


def applied(db: sqlite3.Connection, rows: Sequence[Row]) -> Sequence[Row]:
    """Delete what these rows forget, and return those of them that may be stored."""
    if gone := [(row.tenant, row.agent, row.emitted) for row in rows if row.type in FORGETTING]:
        db.execute(_NOTE, [_text(gone)])
        db.execute(_DELETE, [_text(gone)])
    if not rows or not db.execute("SELECT 1 FROM forgotten LIMIT 1").fetchone():
        return rows
    asked = {(row.tenant, row.agent) for row in rows}
    until = {(tenant, agent): at for tenant, agent, at in db.execute(_KNOWN, [_text(asked)])}
    return [row for row in rows if row.emitted > until.get((row.tenant, row.agent), -1)]


def _text(value: object) -> str:
    return json.encode(value).decode()
