"""When steps can wait no longer for their run's span, and whose they probably are."""

from collections.abc import Collection, Sequence
from itertools import islice

from fleetpulse.schemas.actions import MAX_NAME_CHARS
from fleetpulse.streams.ingest.otel.span import Agent, Span

_MAX_FINGERPRINTS = 256
_LONGEST_CYCLE = 3

Known = dict[int, Agent | None]
"""The agent with each fingerprint, least recently seen first; None if several have it."""


class Fingerprints:
    """Learns from finished runs which agent has which instructions and tools."""

    def __init__(self, known: Known, shared: Collection[Known] = ()) -> None:
        """`shared` is what other partitions have learnt, and is only read."""
        self.known, self._shared = known, shared
        self.changed = False

    def learn(self, fingerprint: int, agent: Agent) -> None:
        known = self.known
        self.changed |= fingerprint not in known or known[fingerprint] not in (agent, None)
        known[fingerprint] = agent if known.pop(fingerprint, agent) == agent else None
        if len(known) > _MAX_FINGERPRINTS:
            del known[next(iter(known))]

    def guess(self, steps: Sequence[Span]) -> Agent:
        last = steps[-1]
        fingerprint = next((step.fingerprint for step in reversed(steps) if step.fingerprint), 0)
        agents = {each[fingerprint] for each in (self.known, *self._shared) if fingerprint in each}
        if len(agents) == 1 and (agent := agents.pop()) and agent.tenant == last.tenant:
            return agent
        name = f"unnamed agent of {last.service or 'unknown_service'}"
        return Agent(last.tenant, name[:MAX_NAME_CHARS].strip())


def repeating(steps: Sequence[Span], repeats: int) -> bool:
    """Whether the newest tool calls go round in a cycle. The scorer decides if that is a loop."""
    calls = (step.signature for step in reversed(steps) if step.tool)
    newest = list(islice(calls, _LONGEST_CYCLE * repeats))
    return any(
        all(newest[:length]) and newest[: length * repeats] == newest[:length] * repeats
        for length in range(1, min(_LONGEST_CYCLE, len(newest) // repeats) + 1)
    )
