"""The seeded history of a simulated fleet, for the demo, the tests and the benchmarks."""

from collections.abc import Iterator
from operator import attrgetter
from random import Random

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from fleetpulse.streams.tools.demo.agent import SimulatedAgent
from fleetpulse.streams.tools.demo.personas import PERSONAS
from fleetpulse.streams.tools.demo.project import PROJECT_TYPE, project_history

TENANT = "acme"
_SHARE_WITH_IDS = 0.9
_LONGEST_SHIFT_MS = 8 * HOUR_MS
_LONGEST_PAUSE_MS = 5 * MINUTE_MS


def simulate(
    *,
    seed: int,
    end_ms: int,
    days: int = 110,
    agents: int = 12,
    tenants: int = 1,
    per_day: float = 16,
) -> list[Action]:
    """The actions of the `days` days before `end_ms`, in time order.

    Each tenant has `agents` agents, which take the personas of `PERSONAS` in turn. One of average
    pace does about `per_day` things a day. No agent is left at work at the end.
    """
    start_ms = end_ms - days * DAY_MS
    rng = Random(seed)
    actions: list[Action] = []
    for number in range(tenants):
        tenant = _numbered(TENANT, number)
        actions += project_history(tenant, start_ms, days, rng)
        for place in range(agents):
            turn, role = divmod(place, len(PERSONAS))
            agent = SimulatedAgent(
                tenant, _numbered(PERSONAS[role].name, turn), PERSONAS[role], rng
            )
            actions += _agent_history(agent, start_ms, days, per_day)
    actions.sort(key=attrgetter("time"))
    for action in actions:
        if rng.random() < _SHARE_WITH_IDS:
            action.id = f"{action.time:x}-{rng.getrandbits(32):08x}"
    return actions


def _numbered(name: str, turn: int) -> str:
    return f"{name}-{turn + 1}" if turn else name


def _agent_history(
    agent: SimulatedAgent, start_ms: int, days: int, per_day: float
) -> Iterator[AgentAction]:
    persona, rng = agent.persona, agent.rng
    yield agent.action(
        "profile",
        start_ms,
        dominant_phases=[persona.best_phase],
        supporting_phases=["active_build"],
        type_affinity={PROJECT_TYPE: rng.choice(("high", "medium")), "*": "low"},
    )
    for day in range(days):
        time = start_ms + day * DAY_MS + rng.randrange(DAY_MS - _LONGEST_SHIFT_MS)
        if persona.is_away(day / days):
            if persona.retires and not persona.is_away((day - 1) / days):
                yield agent.action("status", time, state="retired")
            continue
        agent.session = f"day-{day + 1}"
        count = round(per_day * persona.pace * rng.uniform(0.5, 1.5))
        longest_pause = min(_LONGEST_PAUSE_MS, _LONGEST_SHIFT_MS // (count + 1))
        yield agent.action("status", time, state="working")
        for _ in range(count):
            time += rng.randint(0, longest_pause)
            yield agent.work(time, persona.quality_at(day / days))
        if rng.random() >= persona.hangs or day == days - 1:
            yield agent.action("status", time + rng.randint(0, longest_pause), state="idle")
