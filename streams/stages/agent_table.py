"""One partition of the agents table. An agent is decoded when needed, and packed when idle."""

from collections.abc import Callable, Iterator
from itertools import islice

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MINUTE_MS
from fleetpulse.scorers.agent import is_misjudged
from fleetpulse.streams.engine.interface import Restored, Unreadable
from fleetpulse.streams.stages import layout
from fleetpulse.streams.stages.live_agent import LiveAgent, Name
from fleetpulse.streams.stages.packed_agent import PackedAgent

Agent = LiveAgent | PackedAgent
"""Either has `name`, `state`, `liveness`, `offset`, `last_event` and `derived`."""

AGENTS_AT_ONCE = 50
"""That are unpacked, packed or summarised in a few milliseconds."""
IDLE_MS = 2 * MINUTE_MS
_SWEEP_MS = IDLE_MS // 4
_SWEPT_AT_ONCE = 2000


class AgentTable:
    def __init__(
        self,
        restored: Restored,
        settings: Settings,
        on_unpacked: Callable[[LiveAgent], None],
        new_settings: bool,
    ) -> None:
        """With `new_settings`, the deadlines and the open events that are stored may be wrong."""
        self.agents: dict[Name, Agent] = restored.store
        self._entries, self._settings, self._on_unpacked = restored.entries, settings, on_unpacked
        self._outbox, self._new_settings = restored.outbox, new_settings
        self._sweep: Iterator[Name] | None = None
        self._sweep_at = 0

    def restore(self, previews: dict[bytes, PackedAgent | None] | None) -> list[PackedAgent]:
        """Index the changelog's agents."""
        entries, restored = self._entries, []
        for key, agent in (previews or dict.fromkeys(layout.keys_of("agent", entries))).items():
            if agent is None:
                if (value := entries.pop(key, None)) is None:
                    continue  # a chunk, which has been joined to its first
                try:
                    agent = PackedAgent.restored(value)
                except Exception as error:
                    raise Unreadable(key) from error
            self.agents[agent.name] = agent
            restored.append(agent)
        return restored

    def close(self) -> None:
        self._on_unpacked = lambda agent: None  # Or a cycle would keep all of it for hours.

    def live(self, name: Name) -> LiveAgent:
        agent = self.agents[name]
        if isinstance(agent, PackedAgent):
            live = self.agents[name] = agent.unpack(self._entries, self._settings.of(*name))
            if self._new_settings and is_misjudged(live.state, live.settings):
                live.misjudged = True
                self._outbox.urgent.add(live)
            self._on_unpacked(live)
            return live
        return agent

    def pack(self, agent: LiveAgent) -> bool:
        """Unless something of it is waiting: to be stored, scored or freed."""
        outbox = self._outbox
        if agent in outbox.dirty or agent in outbox.urgent or agent.waiting or agent.ids.in_burst:
            return False
        self.agents[agent.name] = PackedAgent.of(agent)
        return True

    def tidy(self, now: int) -> bool:
        """A few milliseconds of work. Return whether there is more."""
        if self._sweep is None:
            if now < self._sweep_at:
                return False
            self._sweep, self._sweep_at = iter(list(self.agents)), now + _SWEEP_MS
        swept = changed = 0
        for name in islice(self._sweep, _SWEPT_AT_ONCE):
            swept += 1
            if (changed := changed + self._shrink(name, now)) == AGENTS_AT_ONCE:
                return True
        if swept < _SWEPT_AT_ONCE:
            self._sweep = None
            self._entries.clear()  # Every page has been taken, and a dict never shrinks.
        return self._sweep is not None

    def _shrink(self, name: Name, now: int) -> bool:
        agent = self.agents.get(name)
        if isinstance(agent, LiveAgent):
            return agent.arrived < now - IDLE_MS and self.pack(agent)
        if agent is None or agent.ids is not None:
            return False
        if agent.shrink(self._entries).in_burst:
            self.live(name)
        return True
