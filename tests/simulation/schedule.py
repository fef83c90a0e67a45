"""One seeded schedule, from an empty cluster to the comparison with `score`."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import inf

from fleetpulse.schemas.times import MINUTE_MS, SECOND_MS, parse_time
from fleetpulse.scorers.agent import agent_card
from fleetpulse.scorers.model import View
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.clock import TOLERANCE_MS
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.tenants import TenantPartition
from tests.simulation import fleet
from tests.simulation.senders import Http
from tests.simulation.world import World
from tests.support import forgetting
from tests.support.parity import FROM_REPORTS, differences, replayable
from tests.support.silences import without_excused

_WORK_SECONDS = 30
_SLACK_MS = 3500  # for a worker to notice that Kafka is away, or back


@dataclass
class Outcome:
    facts: Counter
    wrong: dict[str, list]
    """Empty after an exact run."""


def run(seed):
    world = World(seed, partitions=2 + seed % 2, standby_replicas=int(seed % 5 > 0))
    agents, operator, forgetter = fleet.agents(world), fleet.Operator(world), fleet.Forgetter(world)
    try:
        processors = world.run(_play(world, [*agents, operator, forgetter]))
    except Exception as error:
        return Outcome(world.struck, {"a worker gave up, or never caught up": [repr(error)]})
    return _compare(world, agents, operator, forgetter, processors)


async def _play(world, actors):
    """Returns the state of a new worker, which has had only Kafka to go by."""
    rng = world.rng
    for number in range(rng.choice((1, 1, 2))):
        world.clock_step(world.start(number), 0)
    world.odds = rng.choice((0.05, 0.15, 0.3))
    await asyncio.gather(*(each.work(_WORK_SECONDS) for each in actors))
    await world.calm()
    if not [each for each in world.workers if not each.stopping]:
        await asyncio.sleep(8)
        world.start()
    await _settled(world, 2)
    for worker in world.workers:
        worker.kill() if rng.random() < 0.5 else worker.terminate()
    while world.workers:
        await asyncio.sleep(0.1)
    last = world.start()
    await _settled(world, 3)
    # An outage may put a deadline off by its own length, and a lag that looked like a skew too.
    for _ in range(3 * _WORK_SECONDS):
        active = [a for a in world.values("agents") if a.state.liveness.state == "active"]
        if active or any(tenant.reports.size for tenant in world.values("tenants")):
            await asyncio.sleep(1)
    await _settled(world, 0)
    return [part.processor for part in last.engine.partitions.values()]


async def _settled(world, seconds):
    """Wait until every partition's watermark is so far past its input and its last restore."""
    async with asyncio.timeout(120):
        since = world.broker.now_ms()
        while True:
            await asyncio.sleep(0.5)
            engines = [each.engine for each in world.workers if not each.stopping]
            parts = [part for each in engines if each for part in each.partitions.values()]
            whole = len(parts) == 3 * world.partitions
            if not (whole and all(each and each.caught_up for each in engines)):
                since = world.broker.now_ms()
            elif min(part.clock for part in parts) > since + seconds * SECOND_MS:
                return


def _compare(world, agents, operator, forgetter, processors):
    settings = world.settings
    actions = [action for each in (*agents, operator) for action in each.sender.accepted]
    actions += forgetter.kept
    at = world.broker.now_ms() + 10 * MINUTE_MS  # past the fastest clock
    expected, everything = replay(actions, settings, at=at), world.transitions()
    # Senders' clocks differ, so a tenant takes their reports in another order than a file has them.
    seen, wanted = (
        [
            each
            for each in replayable(side)
            if each.type not in FROM_REPORTS and each.tenant != forgetting.TENANT
        ]
        for side in (everything, expected.transitions)
    )
    by_name = {each.name: each for each in agents}
    seen, wanted, excused = without_excused(seen, wanted, partial(_in_outage, world, by_name))
    letters, bad = Counter(each.value for each in world.dead_letters()), Counter(operator.bad)
    pages = [e for e in everything if e.type == "agent.dormant" and e.tenant != forgetting.TENANT]
    wrong = {
        "scores that differ": list(
            differences(_scores(processors, View(at, settings)), _wanted(expected))
        ),
        "transitions lost": [each for each in wanted if each not in seen],
        "transitions doubled": [id for id, n in Counter(e.id for e in everything).items() if n > 1],
        "false transitions": [each for each in seen if each not in wanted],
        "false pages": [e for e in pages if not _was_silent(by_name[e.agent], e, settings)],
        "dead letters lost or doubled": [*(letters - bad), *(bad - letters)],
        **forgetter.wrong(everything),
    }
    facts = world.struck + Counter(
        {
            "schedules": 1,
            "actions": len(actions),
            "transitions compared": len(wanted),
            "true dormancies": len(pages),
            "gaps left to an outage": excused,
            "agents forgotten": len(forgetter.forgotten),
            "dead letters": len(operator.bad),
        }
    )
    return Outcome(facts, {name: found for name, found in wrong.items() if found})


def _scores(processors, view):
    agents, calls = {}, Counter()
    for each in processors:
        if isinstance(each, AgentPartition):
            agents |= {a: agent_card(live.state, view) for (_, a), live in each.agents.items()}
        elif isinstance(each, TenantPartition):
            calls += _totals({name: t.tenant.card(view) for name, t in each.tenants.items()})
    return {"agents": agents, "tenants": dict(calls)}


def _wanted(expected):
    view = View(expected.at, expected.fleet.settings)
    agents = {
        name: agent_card(state, view)
        for tenant in expected.fleet.agents.values()
        for name, state in tenant.items()
    }
    return {"agents": agents, "tenants": dict(_totals(expected.tenants))}


def _totals(cards):
    totals = Counter()
    for name, card in cards.items():
        totals[f"{name} dispatches"] += (card["dispatches"] or {"total": 0})["total"]
        totals[f"{name} calls"] += sum(each["calls"] for each in (card["tools"] or {}).values())
        for family, each in (card["maturity"] or {}).items():
            totals[f"{name} {family} at M{each['level']}"] += 1
    return +totals


def _was_silent(agent, page, settings):
    """The page waited out the limit, and not merely because an outage ate the agent's posts."""
    emitted, limit = page.emitted + agent.sender.skew_ms, settings.silence_seconds * SECOND_MS
    since = parse_time(page.details["last_seen"])
    gaps = pairwise([*agent.alive, inf])
    return emitted + TOLERANCE_MS >= since + limit and any(
        since <= start < emitted and end - start >= limit for start, end in gaps
    )


def _in_outage(world, agents, event, start, end):
    sender = agents[event.agent].sender
    start, end = start - sender.skew_ms - _SLACK_MS, end - sender.skew_ms + _SLACK_MS
    faults = world.blind + (world.restarts if isinstance(sender, Http) else [])
    return any(began < end and start < ended for began, ended in faults)
