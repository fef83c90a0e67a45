"""A value of the agents table: an agent's state, its remembered ids and its last offset."""

from collections.abc import Iterator
from sys import intern
from typing import Self

from msgspec import Struct, convert, field, msgpack

from fleetpulse.schemas.actions import (
    AgentAction,
    Dispatch,
    Heartbeat,
    MemoryWrite,
    ModelCall,
    Status,
    Task,
    ToolCall,
)
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.core.ids import IdMemory, StoredPool
from fleetpulse.streams.engine.interface import Entry
from fleetpulse.streams.stages import layout
from fleetpulse.streams.stages.reorder import ReorderBuffer

Traced = Heartbeat | Status | ToolCall | ModelCall | Dispatch | Task | MemoryWrite
"""The kinds that traces give."""

_encode = msgpack.Encoder(enc_hook=IdMemory.stored).encode


class WaitingActions(ReorderBuffer[Traced]):
    decoder = msgpack.Decoder(list[Traced])


class LiveAgent(Struct, eq=False):
    """Stored as it is, except that the full pages of `ids` are entries of their own."""

    state: AgentState
    ids: IdMemory = field(default_factory=IdMemory)
    offset: int = -1
    """The last one applied."""
    arrived: int = 0
    """When its last action was applied, by the wall clock."""
    age: int = 0
    """How old that action was then."""
    repartitioned: bool = field(default=False, name="forwarded")
    """Its actions have come by way of other partitions, so it goes by the global watermark."""
    waiting: WaitingActions | None = None
    """Actions from the trace stage. Each trace comes by its own partition, so they are jumbled."""

    def __post_init__(self) -> None:
        self.state.tenant, self.state.agent = map(intern, self.name)

    @classmethod
    def decode(cls, value: bytes, pages: dict[str, bytes] | None) -> Self:
        def ids(_: type, pools: object) -> IdMemory:
            return IdMemory(convert(pools, tuple[StoredPool, StoredPool]), pages)

        return msgpack.decode(value, type=cls, dec_hook=ids)

    @property
    def name(self) -> tuple[str, str]:
        return self.state.tenant, self.state.agent

    def note_arrival(self, action: AgentAction, now: int) -> None:
        self.arrived, self.age = now, now - action.time

    def importing(self, settings: Settings) -> bool:
        return self.age > settings.import_age_seconds * SECOND_MS

    def held_until(self, connected_at: int, settings: Settings) -> int:
        """No deadline fires before this, since actions that were buffered may still come."""
        limit = self.state.liveness.limit_seconds(settings)
        grace = min(settings.grace_seconds, limit) if limit else settings.grace_seconds
        after_action = settings.import_grace_seconds if self.importing(settings) else grace
        return max(
            connected_at + round(grace * SECOND_MS),
            self.arrived + round(after_action * SECOND_MS),
        )

    def entries(self) -> Iterator[Entry]:
        yield layout.key("agent", *self.name), _encode(self)
        yield from layout.page_entries(self.ids, *self.name)
