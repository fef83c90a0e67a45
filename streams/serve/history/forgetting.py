"""Keeps out of the index all that an agent or a tenant raised before it was forgotten."""

import sqlite3
from collections.abc import Sequence

from msgspec import json

from fleetpulse.streams.serve.history.layout import FORGETTING, NOBODY, Row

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
    "CROSS JOIN transitions AS t ON t.tenant = gone.tenant AND t.emitted <= gone.emitted AND {})"
)
_KNOWN = (
    f"SELECT f.tenant, f.agent, f.emitted FROM ({_GIVEN}) AS asked "
    "CROSS JOIN forgotten AS f ON f.tenant = asked.tenant AND f.agent = asked.agent"
)


def applied(db: sqlite3.Connection, rows: Sequence[Row]) -> Sequence[Row]:
    """Delete what these rows forget, and return those of them that may be stored."""
    if gone := [(row.tenant, row.agent, row.emitted) for row in rows if row.type in FORGETTING]:
        db.execute(_NOTE, [_text(gone)])
        db.execute(_DELETE.format("t.agent = gone.agent"), [_text(gone)])
        db.execute(_DELETE.format("1"), [_text([each for each in gone if each[1] == NOBODY])])
    if not rows or not db.execute("SELECT 1 FROM forgotten LIMIT 1").fetchone():
        return rows
    asked = {(row.tenant, agent) for row in rows for agent in (row.agent, NOBODY)}
    until = {(tenant, agent): at for tenant, agent, at in db.execute(_KNOWN, [_text(asked)])}
    return [
        row
        for row in rows
        if row.emitted > max(until.get((row.tenant, each), -1) for each in (row.agent, NOBODY))
    ]


def _text(value: object) -> str:
    return json.encode(value).decode()
