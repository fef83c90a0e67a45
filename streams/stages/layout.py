"""The keys of the changelogs. A key is a JSON array, so no name can be mistaken for another.

| Key | Value (a version byte, then MessagePack unless it is a page) |
|---|---|
| `["agent", tenant, agent]` | `StoredAgent` |
| `["flushed"]` | which of one partition's agents have had their summaries sent |
| `["tenant", tenant]` | `StoredTenant` |
| `["member", tenant, agent]` | `StoredMember` |
| `["ids", tenant, agent or null, page]` | a full page of remembered ids |
| `["trace", trace id in hex]` | `LiveTrace` |
| `["fingerprints"]` | the agents that one partition of the trace stage can recognise |
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, json

from fleetpulse.scorers.core.ids import IdMemory
from fleetpulse.streams.engine.interface import Entry, Unreadable
from fleetpulse.streams.stages.migrations import current_payload

_Name = tuple[Any, ...]
"""The parts of a key after its kind."""


def key(*parts: str | None) -> bytes:
    return json.encode(parts)


def parts_of(stored_key: bytes) -> list[Any]:
    try:
        parts: list[Any] = json.decode(stored_key)
    except ValueError as error:
        raise Unreadable(stored_key) from error
    return parts


def start_of(kind: str) -> bytes:
    return key(kind)[:-1] + b","


def keys_of(kind: str, entries: dict[bytes, bytes]) -> list[bytes]:
    start = start_of(kind)
    return [each for each in entries if each.startswith(start)]


@contextmanager
def reading(*parts: str | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Unreadable(key(*parts)) from error


class Pages(Struct):
    """One agent's pages of ids. Each is taken out of the entries as it is read."""

    entries: dict[bytes, bytes]
    start: bytes
    """What their keys have in common."""

    def __getitem__(self, name: str) -> bytes:
        return self.entries.pop(b'%b,"%b"]' % (self.start, name.encode()))[1:]


def page_keys(ids: IdMemory, tenant: str, agent: str | None) -> list[bytes]:
    return [key("ids", tenant, agent, name) for name in sorted(ids.page_names())]


def page_entries(ids: IdMemory, tenant: str, agent: str | None) -> Iterator[Entry]:
    return ((key("ids", tenant, agent, name), page) for name, page in ids.changed_pages())


class Changelog:
    """A partition's restored entries, grouped by kind and in the current format.

    It takes them out of `entries`: a second copy would leave gaps in the heap for good.
    """

    def __init__(self, entries: dict[bytes, bytes]) -> None:
        self.pages: defaultdict[_Name, dict[str, bytes]] = defaultdict(dict)
        self._values: defaultdict[str, dict[_Name, bytes]] = defaultdict(dict)
        for stored_key in list(entries):
            value = entries.pop(stored_key)
            try:
                kind, *name = parts_of(stored_key)
                if kind == "ids":
                    self.pages[name[0], name[1]][name[2]] = current_payload(kind, value)
                else:
                    self._values[kind][tuple(name)] = current_payload(kind, value)
            except Exception as error:
                raise Unreadable(stored_key) from error

    def restore(self, kind: str, take: Callable[..., object]) -> None:
        """Call `take` with each value of a kind, and then the rest of its key."""
        values = self._values[kind]
        for name in list(values):
            try:  # `reading` would double the time of a member
                take(values.pop(name), *name)
            except Exception as error:
                raise Unreadable(key(kind, *name)) from error
