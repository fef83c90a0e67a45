"""The workload on disk, in stretches, with what the pure step makes of each."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from benchmarks import fleet
from benchmarks.records import Records
from benchmarks.seeding import Changelog, seeded_agents
from benchmarks.whole_agent import WholeAgent
from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.framing import Format
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MINUTE_MS
from fleetpulse.scorers.agent import advance
from fleetpulse.streams.clock import now_ms

# Well inside the silence limit, so that nobody falls dormant while waiting for the next stretch.
_SPAN_MS = 5 * MINUTE_MS
_CHECKED = slice(1, None, 10)  # which takes in every ailing agent
_ACTIONS_A_FILE = 50_000
# What the agent stage raises; the tenant stage's events are not the step's.
_STEP_EVENTS = ("agent.", "calibration.", "w.")


@dataclass(frozen=True)
class Tally:
    """The work done, and where it left the agents, by routing key. None is work not attempted."""

    actions: int
    """Those measured."""
    w: dict[str, float | None] | None = None
    transitions: Counter[str] | None = None
    """Since the start of the lead-in."""


@dataclass(frozen=True)
class Stretch:
    files: list[Records]
    expected: Tally
    """Of a sample of the agents, after the lead-in and this stretch."""


@dataclass(frozen=True)
class Workload:
    """A contender loads the seeds, scores `lead_in`, and is measured on one stretch."""

    changelog: Changelog
    """The seeded agents, as the worker stores them."""
    seeds: dict[bytes, bytes]
    """Each as a `WholeAgent`, by routing key."""
    agents: int
    lead_in: list[Records]
    """One round, which takes a contender past its start-up."""
    short: Stretch
    medium: Stretch
    full: Stretch
    """The other two are heads of this one."""


def write_workloads(
    folder: Path, agents: int, actions: int, short: int, encodings: Sequence[Format], seed: int
) -> dict[Format, Workload]:
    """The same actions in each encoding."""
    folder.mkdir()
    start = now_ms() - _SPAN_MS
    changelog, stored, reference = _write_seeds(folder, agents, seed, start - 1)
    stream = fleet.actions(agents, seed, start, _SPAN_MS / (agents + actions))

    def write(name: str, count: int) -> dict[Format, list[Records]]:
        files: dict[Format, list[Records]] = {encoding: [] for encoding in encodings}
        for done in range(0, count, _ACTIONS_A_FILE):
            part = islice(stream, min(_ACTIONS_A_FILE, count - done))
            keyed = [(routing_key(action.tenant, action.agent), action) for action in part]
            reference.apply(keyed)
            for encoding, written in files.items():
                records = ((key, encode_action(action, encoding)) for key, action in keyed)
                written.append(Records.write(folder / f"{name}-{done}.{encoding}", records))
        return files

    lead_in = write("lead-in", agents)
    stretches: dict[Format, list[Stretch]] = {encoding: [] for encoding in encodings}
    for begin, end in pairwise((0, min(short, actions), min(10 * short, actions), actions)):
        for encoding, files in write(f"from-{begin}", end - begin).items():
            head = stretches[encoding][-1].files if begin else []
            stretches[encoding].append(Stretch(head + files, reference.tally(end)))
    return {
        each: Workload(changelog, stored, agents, lead_in[each], *stretches[each])
        for each in lead_in
    }


def count_by_agent(transitions: Iterable[Transition]) -> Counter[str]:
    return Counter(
        routing_key(each.tenant, each.agent).decode()
        for each in transitions
        if each.agent and each.type.startswith(_STEP_EVENTS)
    )


class _Reference:
    """The pure step, on a sample of the agents. No id repeats, so it leaves ids out."""

    def __init__(self, sample: Iterable[tuple[bytes, WholeAgent]]) -> None:
        self._agents, self._settings = dict(sample), Settings()
        self._raised: list[Transition] = []

    def apply(self, actions: Iterable[tuple[bytes, AgentAction]]) -> None:
        for key, action in actions:
            if agent := self._agents.get(key):
                self._raised += agent.step(action, self._settings)

    def tally(self, actions: int) -> Tally:
        w = {key.decode(): agent.w for key, agent in self._agents.items()}
        return Tally(actions, w, count_by_agent(self._raised))


def _write_seeds(
    folder: Path, agents: int, seed: int, until_ms: int
) -> tuple[Changelog, dict[bytes, bytes], _Reference]:
    settings, everyone = Settings(), list(seeded_agents(agents, seed, until_ms))
    for agent in everyone:
        advance(agent.state, -1, settings)  # as the worker does: their history had other settings
    keyed = [(routing_key(agent.state.tenant, agent.state.agent), agent) for agent in everyone]
    return (
        Changelog(everyone, settings.partitions, folder),
        {key: agent.to_bytes() for key, agent in keyed},
        _Reference(keyed[_CHECKED]),
    )
