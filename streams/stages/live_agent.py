"""An agent's state, with what it takes to keep that exact on a stream."""

from collections.abc import Iterator

from msgspec import Struct, msgpack

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.core.ids import IdMemory, StoredPool
from fleetpulse.streams.engine.interface import Entry
from fleetpulse.streams.stages import layout


class StoredAgent(Struct):
    state: AgentState
    ids: tuple[StoredPool, StoredPool] | None = None
    offset: int = -1
    arrived: int = 0
    age: int = 0
    forwarded: bool = False


decode_agent = msgpack.Decoder(StoredAgent).decode
_encode = msgpack.Encoder().encode


class LiveAgent:
    __slots__ = ("age", "arrived", "forwarded", "ids", "offset", "state")

    def __init__(self, stored: StoredAgent, pages: dict[str, bytes] | None = None) -> None:
        self.state = stored.state
        self.ids = IdMemory(stored.ids, pages)
        self.offset = stored.offset
        """The last one applied."""
        self.arrived = stored.arrived
        """When its last action was applied, by the wall clock."""
        self.age = stored.age
        """How old that action was then."""
        self.forwarded = stored.forwarded
        """Its actions have come by way of other partitions, so its deadlines wait for those."""

    @property
    def name(self) -> tuple[str, str]:
        return self.state.tenant, self.state.agent

    def importing(self, settings: Settings) -> bool:
        return self.age > settings.import_age_seconds * SECOND_MS

    def held_until(self, in_touch_since: int, settings: Settings) -> int:
        """No deadline fires before this, since actions that were buffered may still come."""
        limit = self.state.liveness.limit_seconds(settings)
        grace = min(settings.grace_seconds, limit) if limit else settings.grace_seconds
        after_action = settings.import_grace_seconds if self.importing(settings) else grace
        return max(
            in_touch_since + round(grace * SECOND_MS),
            self.arrived + round(after_action * SECOND_MS),
        )

    def entries(self) -> Iterator[Entry]:
        stored = StoredAgent(
            self.state, self.ids.stored(), self.offset, self.arrived, self.age, self.forwarded
        )
        yield layout.key("agent", *self.name), _encode(stored)
        yield from layout.page_entries(self.ids, *self.name)
