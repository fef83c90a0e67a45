"""When steps can wait no longer for their run's span, and whose they probably are."""

from collections.abc import Callable, Collection, Sequence
from itertools import islice

from fleetpulse.schemas.actions import MAX_NAME_CHARS
from fleetpulse.streams.ingest.otel.span import UNKNOWN_SERVICE, Agent, Span

_MAX_FINGERPRINTS = 256
_LONGEST_CYCLE = 3

Known = dict[int, Agent | None]
"""The agent with each fingerprint, least recently seen first; None if several have it."""
IsGone = Callable[[str, str], bool]
"""Of a tenant and an agent."""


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

    def only_of(self, is_gone: IsGone) -> Known:
        every = self.known, *self._shared
        return {
            fingerprint: agent
            for known in every
            for fingerprint, agent in known.items()
            if agent and is_gone(*agent) and all(e.get(fingerprint, agent) == agent for e in every)
        }

    def forget(self, is_gone: IsGone) -> None:
        for fingerprint, agent in list(self.known.items()):
            if agent and is_gone(*agent):
                del self.known[fingerprint]
                self.changed = True

    def guess(self, steps: Sequence[Span]) -> Agent:
        last = steps[-1]
        service = last.service or UNKNOWN_SERVICE
        unnamed = service if last.naming == "service" else f"unnamed agent of {service}"
        return self.known_as(steps) or Agent(last.tenant, unnamed[:MAX_NAME_CHARS].strip())

    def known_as(self, steps: Sequence[Span]) -> Agent | None:
        fingerprint = next((step.fingerprint for step in reversed(steps) if step.fingerprint), 0)
        agents = {each[fingerprint] for each in (self.known, *self._shared) if fingerprint in each}
        agent = agents.pop() if len(agents) == 1 else None
        return agent if agent and agent.tenant == steps[-1].tenant else None


def are_a_run(steps: Sequence[Span]) -> bool:
    """Model calls alone, or tool calls alone, may be any program's, unless their SDK says more."""
    return any(step.has_run for step in steps) or {"model", "tool"} <= {s.role for s in steps}


def repeating(steps: Sequence[Span], repeats: int) -> bool:
    """Whether the newest tool calls go round in a cycle. The scorer decides if that is a loop."""
    calls = (step.signature for step in reversed(steps) if step.tool)
    newest = list(islice(calls, _LONGEST_CYCLE * repeats))
    return any(
        all(newest[:length]) and newest[: length * repeats] == newest[:length] * repeats
        for length in range(1, min(_LONGEST_CYCLE, len(newest) // repeats) + 1)
    )
