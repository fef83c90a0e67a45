"""A seeded fleet at work: the common kinds of action, each with an id, and mostly healthy."""

from collections.abc import Callable, Iterator
from itertools import count
from random import Random
from typing import Any

from msgspec import structs

from fleetpulse.schemas import actions as kinds
from fleetpulse.schemas.actions import AgentAction

_AGENTS_A_TENANT = 50
_AILING_EVERY = 100  # agents
_TASK_TYPES = ("review", "bugfix", "feature", "research")
_TOOLS = ("search", "read_file", "edit_file", "shell", "fetch")

Draw = Callable[[int, int, int, float], Iterator[AgentAction]]
"""`actions` or `runs`."""


def names(agents: int) -> list[tuple[str, str]]:
    """Each agent's tenant and name."""
    return [(f"team-{n // _AGENTS_A_TENANT}", f"agent-{n}") for n in range(agents)]


def actions(agents: int, seed: int, start_ms: int, gap_ms: float) -> Iterator[AgentAction]:
    """Without end, in rounds: each has one action of every agent, in a new order."""
    rng, numbers = Random(seed), count()
    fleet = [
        (tenant, agent, 0.6 if n % _AILING_EVERY == 1 else 0.02)
        for n, (tenant, agent) in enumerate(names(agents))
    ]
    while True:
        rng.shuffle(fleet)
        for tenant, agent, fault_rate in fleet:
            number = next(numbers)
            envelope = {
                "id": f"{rng.getrandbits(128):032x}",
                "time": start_ms + int(number * gap_ms),
                "tenant": tenant,
                "agent": agent,
                "session": f"session-{number // agents // 200}",
            }
            yield _action(rng, rng.random() < fault_rate, envelope)


def runs(
    agents: int, seed: int, start_ms: int, gap_ms: float, calls: int = 10
) -> Iterator[AgentAction]:
    """The same fleet as traces show it: runs of tool calls, a model call and a dispatch."""
    rng, numbers, fleet = Random(seed), count(), names(agents)
    traces: dict[str, str] = {}
    for turn in count():
        rng.shuffle(fleet)
        step = turn % (calls + 2)
        for tenant, agent in fleet:
            if not step:
                traces[agent] = f"{rng.getrandbits(128):032x}"
            envelope: dict[str, Any] = {
                "id": f"{rng.getrandbits(128):032x}",
                "time": start_ms + int(next(numbers) * gap_ms),
                "tenant": tenant,
                "agent": agent,
                "run": traces[agent][:16],
                "trace": traces[agent],
                "instance": f"pod-{tenant}",
                "version": "1.4.2",
            }
            yield _step(rng, calls - step, rng.random() < 0.02, envelope)


def in_tenant(drawn: Iterator[AgentAction], tenant: str | None) -> Iterator[AgentAction]:
    """With None, each stays in its own."""
    return (structs.replace(each, tenant=tenant) for each in drawn) if tenant else drawn


def _step(rng: Random, calls_left: int, faulty: bool, envelope: dict[str, Any]) -> AgentAction:
    error = "TimeoutError" if faulty else None
    if calls_left > 0:
        return kinds.ToolCall(
            tool=rng.choice(_TOOLS),
            outcome="error" if faulty else "ok",
            signature=f"{rng.getrandbits(64):016x}",
            error_type=error,
            duration_ms=rng.randrange(5000),
            **envelope,
        )
    if calls_left == 0:
        tokens = rng.randrange(1000, 9000)
        return kinds.ModelCall(outcome="ok", model="model-4-mini", input_tokens=tokens, **envelope)
    return kinds.Dispatch(outcome="errored" if faulty else "clean", error_type=error, **envelope)


def _action(rng: Random, faulty: bool, envelope: dict[str, Any]) -> AgentAction:
    draw = rng.random()
    if draw < 0.15:
        return kinds.Heartbeat(**envelope)
    if draw < 0.45:
        return _step(rng, calls_left=draw < 0.35, faulty=faulty, envelope=envelope)
    if draw < 0.60:
        score = rng.randrange(40, 100) / 100
        return kinds.Decision(score=-score if faulty else score, **envelope)
    if draw < 0.75:
        return kinds.Receipt(faults=["gap"] if faulty else [], **envelope)
    if draw < 0.85:
        return kinds.MemoryWrite(rules_broken=["no-source"] if faulty else [], **envelope)
    task_type = rng.choice(_TASK_TYPES)
    if draw < 0.95:
        return kinds.Task(verdict="blocked" if faulty else "green", task_type=task_type, **envelope)
    return kinds.Dispatch(
        outcome="blocked" if faulty else "clean",
        task=f"Work on ticket {rng.randrange(10_000)}",
        task_type=task_type,
        duration_ms=rng.randrange(1_000, 600_000),
        **envelope,
    )
