"""A value of the agents table: an agent's state, its remembered ids and its last offset."""

from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Any, NamedTuple, Self

from msgspec import Struct, field, msgpack, structs

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.core.ids import IdMemory
from fleetpulse.scorers.forgetting import forgets_at
from fleetpulse.scorers.liveness import Liveness
from fleetpulse.scorers.model import NEVER
from fleetpulse.streams.engine.interface import Entry, Uptime
from fleetpulse.streams.stages import layout
from fleetpulse.streams.stages.agent_clock import AgentClock
from fleetpulse.streams.stages.feed import Posted
from fleetpulse.streams.stages.reorder import ReorderBuffer

Name = tuple[str, str]
"""A tenant and one of its agents."""

_AT_ONCE = 1  # at the next watermark: until the first, they are 0
_NO_IDS = IdMemory()
_encode = msgpack.Encoder(enc_hook=IdMemory.stored).encode


class WaitingActions(ReorderBuffer[AgentAction]):
    decoder = msgpack.Decoder(GenericAlias(list, reduce(or_, AgentAction.__subclasses__())))


class Seen(NamedTuple):
    """What a worker knows of the time, as it judges one agent."""

    watermark: int
    """The one that the agent goes by."""
    connected_at: int
    uptime: Uptime
    now: int


class StoredAgent(Struct, eq=False):
    """The full pages of `ids` are entries of their own."""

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
    """Actions that may have come by several partitions, and wait to be put in order."""
    clock: AgentClock | None = None
    """None until its first own action."""
    source: int = -1
    """The partition on which its actions first arrive."""
    scattered: bool = False
    """They have arrived on more than one."""
    round: int = 0
    """Of its last change, as `Flushed` counts them."""
    misjudged: bool = False
    """The settings have changed, and it is to be judged by them at the next watermark."""


_STORED_FIELDS = len(StoredAgent.__struct_fields__)


class LiveAgent(StoredAgent, kw_only=True, eq=False):
    name: Name
    key: bytes
    settings: Settings
    """Its own, with any overrides."""
    derived: Any = None
    """What readers have worked out from it. A change drops that."""

    @classmethod
    def of(cls, stored: StoredAgent, name: Name, settings: Settings) -> Self:
        stored.state.tenant, stored.state.agent = name
        return cls(*structs.astuple(stored), name=name, key=routing_key(*name), settings=settings)

    @classmethod
    def new(cls, state: AgentState, settings: Settings, ids: IdMemory | None = None) -> Self:
        name = state.tenant, state.agent
        return cls.of(StoredAgent(state, ids or IdMemory()), name, settings.of(*name))

    @property
    def liveness(self) -> Liveness:
        return self.state.liveness

    @property
    def last_event(self) -> int:
        """When it last raised something; 0 if it never has."""
        return max(self.state.fired_at.values(), default=0)

    def note_arrival(self, action: AgentAction, now: int) -> None:
        self.arrived, self.age = now, now - action.time

    def importing(self) -> bool:
        return self.age > self.settings.import_age_seconds * SECOND_MS

    def hear(self, time: int, after: int, now: int) -> None:
        """An own action of `time` has arrived, later than the watermark `after`."""
        if self.clock:
            self.clock.hear(time, after, now, self._limit())
        else:
            self.clock = AgentClock.start(time, after, now)

    def note_path(self, source: int, home: int, unkeyed: bool, traced: bool) -> None:
        """An action first arrived on `source`. If others may have overtaken it, it must wait."""
        self.scattered |= self.source not in (-1, source)
        self.repartitioned |= unkeyed or source != home
        self.source = source
        if unkeyed or traced or self.scattered:
            self.waiting = self.waiting or WaitingActions()

    def note_post(self, post: Posted, arrived: int) -> None:
        if self.clock:
            self.clock.note_post(post, arrived)

    def excuse(self, time: int) -> None:
        """Let no action up to `time` fire a deadline."""
        if self.clock:
            self.clock.excused = max(self.clock.excused, time + 1)

    @property
    def wake_at(self) -> int:
        due = due_by_watermark(self.state.due, self.clock, self.misjudged)
        return wake_at(due, self.state.liveness, self.arrived, self.settings)

    def forgotten_at(self, seen: Seen) -> int:
        """The watermark at which it has been without an action for too long."""
        after_outage = seen.connected_at + _ms(self.settings.grace_seconds)
        return max(_forgets_at(self.liveness, self.arrived, self.settings), after_outage)

    def trail(self) -> int:
        """How far its deadlines trail the watermark."""
        return self.clock.trail(_ms(self.settings.import_age_seconds)) if self.clock else 0

    def ready_at(self, seen: Seen) -> int:
        """The watermark at which its next deadline may fire. Buffered actions may come first."""
        grace, trail = self._grace(), self.trail()
        after_action = _ms(self.settings.import_grace_seconds) if self.importing() else grace
        return max(
            self.state.due + trail,
            self._excuse(seen.watermark - trail, seen) + trail,
            self._heard_since(seen) + grace,
            self.arrived + after_action,
        )

    def proven_by(self, action: AgentAction, seen: Seen) -> int:
        """Up to when an action shows that the deadlines before it have passed."""
        clock = self.clock
        if clock and (excused := self._excuse(action.time, seen)):
            clock.excused = min(excused, action.time + self._limit())
            return -1
        if action.time < seen.now - _ms(self.settings.import_age_seconds):
            return action.time
        skew = clock.skew if clock else 0
        if action.own:
            return seen.now - min(skew, 0)
        # Another sender's action, by another clock, may have overtaken the agent's own.
        if seen.watermark < self._heard_since(seen) + self._grace():
            return -1
        return seen.watermark - max(skew, self.trail())

    def _heard_since(self, seen: Seen) -> int:
        """One that posts may have lost its worker in a rebalance, wherever it is scored."""
        posts = self.clock is not None and self.clock.posted
        return max(seen.connected_at, seen.uptime.rebalanced) if posts else seen.connected_at

    def _excuse(self, time: int, seen: Seen) -> int:
        if not self.clock:
            return 0
        last_seen, limit = self.state.liveness.last_seen, self._limit()
        return self.clock.excuse(time, last_seen, self.trail(), limit, seen.uptime, seen.now)

    def _limit(self) -> int:
        return _ms(self.state.liveness.limit_seconds(self.settings) or self.settings.grace_seconds)

    def _grace(self) -> int:
        return min(_ms(self.settings.grace_seconds), self._limit())

    def encode(self, with_ids: bool = True) -> bytes:
        state, ids, *rest = structs.astuple(self)[:_STORED_FIELDS]
        return _encode(StoredAgent(state, ids if with_ids else _NO_IDS, *rest))

    def entries(self) -> list[Entry]:
        pages = layout.page_entries(self.ids, *self.name)
        return [(layout.key("agent", *self.name), self.encode()), *pages]

    def keys(self) -> list[bytes]:
        """All that it may have in the changelog."""
        return [layout.key("agent", *self.name), *layout.page_keys(self.ids, *self.name)]


def due_by_watermark(due: int, clock: AgentClock | None, misjudged: bool) -> int:
    """A deadline of an agent whose clock runs ahead comes that much sooner."""
    if misjudged:
        return _AT_ONCE
    return due + clock.skew if clock is not None and clock.skew < 0 and due < NEVER else due


def wake_at(due: int, liveness: Liveness, arrived: int, settings: Settings) -> int:
    """No deadline fires, and the agent is not forgotten, before this watermark."""
    return min(due, _forgets_at(liveness, arrived, settings)) if settings.forget_after_days else due


def _forgets_at(liveness: Liveness, arrived: int, settings: Settings) -> int:
    """By arrival, so that an import of old actions is not forgotten as it comes."""
    return forgets_at(max(arrived, liveness.last_seen), settings)


def _ms(seconds: float) -> int:
    return round(seconds * SECOND_MS)
