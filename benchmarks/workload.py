"""The workload on disk, in stretches, with what the pure step makes of each."""

import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchmarks import fleet
from benchmarks.records import Records
from benchmarks.whole_agent import WholeAgent
from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.framing import Format
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import MINUTE_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.ids import RECENT_IDS

# An id memory starts to forget a page after RECENT_IDS, and dispatches' ids are kept elsewhere.
_FILL_ROUNDS = RECENT_IDS * 5 // 4
# Well inside the silence limit, so that nobody falls dormant while waiting for the next stretch.
_SPAN_MS = 5 * MINUTE_MS


@dataclass(frozen=True)
class Tally:
    """The work done on some actions, and where it left the agents."""

    actions: int
    transitions: int
    """Those of agents; only the worker has a tenant stage."""
    w: dict[str, float | None]
    """By routing key."""


@dataclass(frozen=True)
class Workload:
    """`fill`, `lead_in`, `head` and `rest` follow one another. The last two are measured."""

    fill: Records
    filled: Records
    """Each `WholeAgent` after `fill`, for a peer that is too slow to read it."""
    lead_in: Records
    """One round, which takes such a peer past its start-up."""
    head: Records
    rest: Records
    of_head: Tally
    of_head_and_rest: Tally


def write_workload(
    folder: Path, agents: int, actions: int, head: int, encoding: Format, seed: int
) -> Workload:
    now, head = time.time_ns() // 1_000_000, min(head, actions)
    gap_ms = _SPAN_MS / (agents * (_FILL_ROUNDS + 1) + actions)
    stream = fleet.actions(agents, seed, now - _SPAN_MS, gap_ms)
    reference = _Reference(encoding, now)

    def stretch(name: str, count: int) -> Records:
        return Records.write(folder / name, map(reference.record, islice(stream, count)))

    fill = stretch("fill", agents * _FILL_ROUNDS)
    states = ((key, agent.to_bytes()) for key, agent in reference.agents.items())
    filled = Records.write(folder / "filled", states)
    lead_in = stretch("lead-in", agents)
    reference.start_measuring()
    first, of_first = stretch("head", head), reference.tally()
    rest, of_all = stretch("rest", actions - head), reference.tally()
    return Workload(fill, filled, lead_in, first, rest, of_first, of_all)


class _Reference:
    """The pure step, run on each action as it is encoded."""

    def __init__(self, encoding: Format, now: int) -> None:
        self.agents: dict[bytes, WholeAgent] = {}
        self._encoding, self._now, self._settings = encoding, now, ScoringSettings()
        self._actions = self._transitions = 0
        self._filling = True

    def record(self, action: AgentAction) -> tuple[bytes, bytes]:
        key = routing_key(action.tenant, action.agent)
        if (agent := self.agents.get(key)) is None:
            state = AgentState(tenant=action.tenant, agent=action.agent)
            agent = self.agents[key] = WholeAgent(state)
        if self._filling:  # no id repeats, so only the stored states need the ids
            agent.admit(action, self._now)
        self._transitions += len(agent.step(action, self._settings))
        self._actions += 1
        return key, encode_action(action, self._encoding)

    def start_measuring(self) -> None:
        self._actions, self._transitions, self._filling = 0, 0, False

    def tally(self) -> Tally:
        w = {key.decode(): agent.w for key, agent in self.agents.items()}
        return Tally(self._actions, self._transitions, w)
