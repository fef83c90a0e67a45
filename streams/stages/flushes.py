"""Which agents' summaries the tenant stage still lacks, kept so that a restore sends no others."""

from collections.abc import Iterator
from hashlib import blake2b

from msgspec import Struct, json, msgpack

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.interface import Entry
from fleetpulse.streams.stages import layout

KIND = "flushed"


class Flushed(Struct, eq=False):
    """Changes are counted in rounds, and each agent is stored with that of its last."""

    round: int
    """The summaries of every earlier round are in the tenant feed."""
    settings: bytes
    """A digest. With other settings, every summary and deadline may be another."""

    @classmethod
    def restore(cls, entries: dict[bytes, bytes], settings: Settings) -> "Flushed":
        changed = json.encode(settings.changed_scoring(), order="sorted")
        digest = blake2b(changed, digest_size=8).digest()
        if value := entries.pop(layout.key(KIND), None):
            with layout.reading(KIND):
                stored = msgpack.decode(value[1:], type=cls)
            if stored.settings == digest:
                return stored
        return cls(0, digest)

    def entries(self) -> Iterator[Entry]:
        yield layout.key(KIND), msgpack.encode(self)
