"""A seeded fleet: agents with 90 days of history, written straight to the changelog.

The real step scores the history of a few agents, and the rest of the fleet are copies of those.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice, starmap
from pathlib import Path

from benchmarks import fleet
from benchmarks.records import Records, framed
from benchmarks.whole_agent import WholeAgent
from fleetpulse.schemas.actions import Status
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.core.ids import IdMemory
from fleetpulse.streams.engine.entries import versioned
from fleetpulse.streams.kafka.topics import partition_for
from fleetpulse.streams.stages import layout
from fleetpulse.streams.stages.live_agent import LiveAgent

ACTIONS = 1500
"""The history of each agent: enough to fill its memory of recent ids."""
_DAYS = 90
_DEFAULTS = Settings()
_ORIGINALS = 100


def seeded_agents(
    agents: int,
    seed: int,
    until_ms: int,
    draw: fleet.Draw = fleet.actions,
    tenant: str | None = None,
) -> Iterator[WholeAgent]:
    """The agents of `draw`, idle since `until_ms`, in their own tenants or all in one."""
    originals = cycle(
        [each.to_bytes() for each in _score_history(min(agents, _ORIGINALS), seed, until_ms, draw)]
    )
    for (own, name), original in zip(fleet.names(agents), originals, strict=False):
        copy = WholeAgent.from_bytes(original)
        copy.state.tenant, copy.state.agent = tenant or own, name
        yield copy


class Changelog:
    """What a worker would have stored of some agents, in a file for each partition."""

    def __init__(self, agents: Iterable[WholeAgent], partitions: int, folder: Path) -> None:
        self.size = 0
        """The bytes of all keys and values."""
        files, counts = [folder / f"changelog-{n}" for n in range(partitions)], [0] * partitions
        with ExitStack() as stack:
            outs = [stack.enter_context(file.open("wb")) for file in files]
            for agent in agents:
                number = partition_for(
                    routing_key(agent.state.tenant, agent.state.agent), partitions
                )
                entries = _entries(agent)
                outs[number].write(b"".join(starmap(framed, entries)))
                counts[number] += len(entries)
                self.size += sum(len(key) + len(value) for key, value in entries)
        self._files = list(map(Records, files, counts))

    def produce(self, broker: str, topic: str) -> None:
        with ThreadPoolExecutor(4) as pool:
            sending = [
                pool.submit(records.produce, broker, topic, number)
                for number, records in enumerate(self._files)
                if records.count
            ]
        for each in sending:
            each.result()


def _entries(agent: WholeAgent) -> list[tuple[bytes, bytes]]:
    name = agent.state.tenant, agent.state.agent
    pools, pages = agent.stored_ids()
    head = list(LiveAgent.new(agent.state, _DEFAULTS, IdMemory(pools, pages)).entries())
    rest = [(layout.key("ids", *name, slot), page) for slot, page in pages.items()]
    return [(key, versioned(value)) for key, value in head + rest if value is not None]


def _score_history(agents: int, seed: int, until_ms: int, draw: fleet.Draw) -> list[WholeAgent]:
    span_ms, settings = _DAYS * DAY_MS, ScoringSettings(silence_seconds=0)
    scored = {
        (tenant, name): WholeAgent(AgentState(tenant=tenant, agent=name))
        for tenant, name in fleet.names(agents)
    }
    history = draw(agents, seed + 10**6, until_ms - span_ms, span_ms / (agents * ACTIONS))
    for action in islice(history, agents * ACTIONS):
        agent = scored[action.tenant, action.agent]
        agent.admit(action, action.time)
        agent.step(action, settings)
    for (tenant, name), agent in scored.items():
        agent.step(Status(time=until_ms, tenant=tenant, agent=name, state="idle"), settings)
    return list(scored.values())
