"""An agent that is not at work, kept as its stored bytes and a few facts that are asked of all."""

from sys import intern
from typing import Any, Self

from msgspec import Struct, convert, field, msgpack

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.core.ids import IdMemory, StoredPool
from fleetpulse.scorers.liveness import Liveness
from fleetpulse.streams.engine.entries import versioned
from fleetpulse.streams.engine.interface import Preview, Unreadable
from fleetpulse.streams.stages import layout
from fleetpulse.streams.stages.agent_clock import AgentClock
from fleetpulse.streams.stages.compression import compressed, decompressed
from fleetpulse.streams.stages.live_agent import LiveAgent, Name, StoredAgent, due_by_watermark
from fleetpulse.streams.stages.migrations import current_payload

_Pools = tuple[StoredPool, StoredPool]


class _StateHead(Struct, gc=False):
    tenant: str
    agent: str
    due: int = 0
    first_seen: int = 0
    fired_at: dict[str, int] | None = None
    liveness: Liveness = field(default_factory=Liveness)


class _Anything(Struct, array_like=True, gc=False):
    pass


class Head(Struct, gc=False):
    """The fields of a `StoredAgent` that a restore reads. They are alike in every format."""

    state: _StateHead
    offset: int = -1
    arrived: int = 0
    repartitioned: bool = field(default=False, name="forwarded")
    waiting: _Anything | None = None
    clock: AgentClock | None = None
    round: int = 0
    misjudged: bool = False


class _WithIds(Struct, gc=False):
    ids: _Pools


class _WithState(Struct, gc=False):
    state: AgentState


read_head = msgpack.Decoder(Head).decode
_read_ids, _read_state = msgpack.Decoder(_WithIds).decode, msgpack.Decoder(_WithState).decode


class PackedAgent(Struct, eq=False, gc=False):
    name: Name
    value: bytes
    """As in the changelog, and compressed once it has its `ids`."""
    liveness: Liveness
    offset: int
    last_event: int
    ids: IdMemory | None = None
    """None while its pages are still entries of the changelog."""
    derived: Any = None

    # Only a restore reads these.
    due: int = 0
    arrived: int = 0
    round: int = 0
    repartitioned: bool = False
    waiting: bool = False

    @classmethod
    def restored(cls, value: bytes) -> Self:
        head = read_head(memoryview(value)[1:])
        state = head.state
        return cls(
            name=(intern(state.tenant), state.agent),
            value=value,
            liveness=state.liveness,
            offset=head.offset,
            last_event=max(state.fired_at.values()) if state.fired_at else 0,
            due=due_by_watermark(state.due, head.clock, head.misjudged),
            arrived=head.arrived,
            round=head.round,
            repartitioned=head.repartitioned,
            waiting=head.waiting is not None,
        )

    @classmethod
    def of(cls, agent: LiveAgent) -> Self:
        value = compressed(versioned(agent.encode(with_ids=False)))
        agent.ids.shrink()
        return cls(agent.name, value, agent.liveness, agent.offset, agent.last_event, agent.ids)

    @property
    def state(self) -> AgentState:
        """A copy to read. It takes a tenth of a millisecond."""
        with layout.reading("agent", *self.name):
            return _read_state(self._payload()).state

    def shrink(self, entries: dict[bytes, bytes]) -> IdMemory:
        """Take its pages out of the changelog's entries, where each costs more than it holds."""
        with layout.reading("agent", *self.name):
            self.ids = self._ids_of(entries, _read_ids(memoryview(self.value)[1:]).ids)
        self.value = compressed(self.value)
        return self.ids

    def unpack(self, entries: dict[bytes, bytes], settings: Settings) -> LiveAgent:
        def ids(_: type, pools: object) -> IdMemory:
            return self.ids or self._ids_of(entries, convert(pools, _Pools))

        try:
            stored = msgpack.decode(self._payload(), type=StoredAgent, dec_hook=ids)
        except Exception as error:
            raise Unreadable(layout.key("agent", *self.name)) from error
        return LiveAgent.of(stored, self.name, settings)

    def _payload(self) -> bytes:
        return current_payload("agent", decompressed(self.value) if self.ids else self.value)

    def _ids_of(self, entries: dict[bytes, bytes], pools: _Pools) -> IdMemory:
        return IdMemory(pools, layout.Pages(entries, layout.key("ids", *self.name)[:-1]))


PACKED = Preview(layout.start_of("agent"), PackedAgent.restored)
