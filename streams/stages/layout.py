"""The keys of the tables. A key is a JSON array, so no name can be mistaken for another.

| Key | Value (MessagePack, unless it is a page) |
|---|---|
| `["agent", tenant, agent]` | `StoredAgent` |
| `["tenant", tenant]` | `StoredTenant` |
| `["member", tenant, agent]` | `StoredMember` |
| `["ids", tenant, agent or null, page]` | a full page of remembered ids |
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec import json

from fleetpulse.scorers.core.ids import IdMemory
from fleetpulse.streams.engine.interface import Entry

_key_decoder = json.Decoder(list[str | None])


def key(*parts: str | None) -> bytes:
    return json.encode(parts)


def page_entries(ids: IdMemory, tenant: str, agent: str | None) -> Iterator[Entry]:
    return ((key("ids", tenant, agent, name), page) for name, page in ids.changed_pages())


class Sorted:
    """A partition's entries, sorted by what they are."""

    def __init__(self, entries: Mapping[bytes, bytes]) -> None:
        self.values: defaultdict[str | None, list[tuple[str | None, bytes]]] = defaultdict(list)
        """By the kind of key: the tenant, and the value."""
        self.pages: defaultdict[tuple[str | None, ...], dict[str, bytes]] = defaultdict(dict)
        """By tenant and agent."""
        for stored_key, value in entries.items():
            kind, tenant, *rest = _key_decoder.decode(stored_key)
            if kind == "ids":
                self.pages[tenant, rest[0]][str(rest[1])] = value
            else:
                self.values[kind].append((tenant, value))
