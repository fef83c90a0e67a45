"""The keys of the changelogs. A key is a JSON array, so no name can be mistaken for another.

| Key | Value (a version byte, then MessagePack unless it is a page) |
|---|---|
| `["agent", tenant, agent]` | `LiveAgent` |
| `["tenant", tenant]` | `StoredTenant` |
| `["member", tenant, agent]` | `StoredMember` |
| `["ids", tenant, agent or null, page]` | a full page of remembered ids |
| `["trace", trace id in hex]` | `LiveTrace` |
| `["fingerprints"]` | the agents that one partition of the trace stage can recognise |
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import json

from fleetpulse.scorers.core.ids import IdMemory
from fleetpulse.streams.engine.interface import Entry
from fleetpulse.streams.stages.migrations import current_payload

_Name = tuple[Any, ...]
"""The parts of a key after its kind."""


def key(*parts: str | None) -> bytes:
    return json.encode(parts)


def page_entries(ids: IdMemory, tenant: str, agent: str | None) -> Iterator[Entry]:
    return ((key("ids", tenant, agent, name), page) for name, page in ids.changed_pages())


class Changelog:
    """A partition's restored entries, grouped by kind and in the current format.

    It takes them out of `entries`: a second copy would leave gaps in the heap for good.
    """

    def __init__(self, entries: dict[bytes, bytes]) -> None:
        self.values: defaultdict[str, dict[_Name, bytes]] = defaultdict(dict)
        self.pages: defaultdict[_Name, dict[str, bytes]] = defaultdict(dict)
        for stored_key in list(entries):
            value = entries.pop(stored_key)
            kind, *name = json.decode(stored_key)
            if kind == "ids":
                self.pages[name[0], name[1]][name[2]] = current_payload(kind, value)
            else:
                self.values[kind][tuple(name)] = current_payload(kind, value)
