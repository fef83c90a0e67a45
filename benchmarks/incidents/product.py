"""The quiet cases as actions, through the whole product."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from operator import attrgetter
from random import Random

from benchmarks.incidents.sources import Conversations, log_normal
from fleetpulse.schemas.actions import AgentAction, Dispatch, ModelCall, ToolCall
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from fleetpulse.scorers.fleet import Fleet

INCIDENTS = (
    "agent.failing",
    "tokens.rose",
    "tool.failing",
    "run.looping",
    "run.hung",
    "agent.overdue",
    "tenant.outage",
)
_START = 20_000 * DAY_MS


def incidents(tenants: Iterable[Iterable[AgentAction]]) -> Counter[str]:
    """The events by type. Each tenant is judged up to its last action."""
    events = Counter[str]()
    for actions in tenants:
        fleet = Fleet(ScoringSettings())
        for action in sorted(actions, key=attrgetter("time")):
            fleet.apply(action)
        fleet.finish(fleet.now)
        events.update(each.type for each in fleet.transitions)
    return events


def talking(conversations: Conversations, signed: bool, rng: Random) -> Iterator[AgentAction]:
    """Four agents share the conversations. Each is a run, with its calls a few seconds apart."""
    clocks = dict.fromkeys("abcd", _START)
    for number, conversation in enumerate(conversations):
        agent, run = min(clocks, key=clocks.__getitem__), f"run-{number}"
        time = clocks[agent] + round(rng.expovariate(1 / (5 * MINUTE_MS)))
        for call in conversation:
            time += rng.randint(SECOND_MS, 8 * SECOND_MS)
            yield ToolCall(
                time=time,
                agent=agent,
                run=run,
                tool=call.tool,
                outcome="error" if call.failed else "ok",
                signature=call.signature if signed else None,
            )
        clocks[agent] = time + SECOND_MS
        yield Dispatch(time=clocks[agent], agent=agent, run=run, outcome="clean")


def steady(agents: int, life: int, crashes: float, rng: Random) -> Iterator[AgentAction]:
    """Agents that people start at will, every 10 minutes to 6 hours on average."""
    runs = (f"run-{number}" for number in count())
    for number in range(agents):
        agent, time = f"agent-{number}", _START
        gap = rng.choice((10 * MINUTE_MS, HOUR_MS, 6 * HOUR_MS))
        tokens = log_normal(rng.uniform(0.3, 1))(rng)
        for _ in range(life):
            run, time = next(runs), time + 1 + round(rng.expovariate(1 / gap))
            yield ModelCall(
                time=time, agent=agent, run=run, outcome="ok", input_tokens=next(tokens)
            )
            yield Dispatch(
                time=time + 5 * SECOND_MS,
                agent=agent,
                run=run,
                outcome="errored" if rng.random() < crashes else "clean",
            )
