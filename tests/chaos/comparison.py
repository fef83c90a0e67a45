"""What the workers made of a run, against what `score` makes of the same actions."""

from collections import Counter
from dataclasses import dataclass
from math import inf

from msgspec import json

from fleetpulse.schemas.times import parse_time
from fleetpulse.scorers.replay import replay
from tests.chaos.traffic import LOSSY, TRACED, UNKEYED, skew_ms
from tests.support import forgetting
from tests.support.parity import FROM_REPORTS, replayable, tenant_differences
from tests.support.runs import INCIDENTS
from tests.support.silences import LIVENESS, without_excused

_SLACK_MS = 4000  # for a worker to notice that Kafka is away, or back


@dataclass
class Outcome:
    facts: dict[str, object]
    wrong: dict[str, list]
    """Each list is empty after an exact run."""


def compare(cluster, scorecard, traffic, outages):
    def in_outage(event, start, end):
        if traffic.paths[event.tenant, event.agent] == "over HTTP":
            return True  # Some worker is always coming back.
        start, end = (each - skew_ms(event.tenant) for each in (start, end))
        return any(a - _SLACK_MS < end and start < b + _SLACK_MS for a, b in outages)

    expected = replay(traffic.actions, cluster.settings, at=parse_time(scorecard["at"]))
    everything = cluster.transitions()
    # After a broker fault the sender's partitions catch up far apart, which may move these.
    of_tenants = {each.id for each in expected.transitions if each.type in FROM_REPORTS}
    seen, wanted = (
        [each for each in replayable(side) if _is_compared(each)]
        for side in (everything, expected.transitions)
    )
    seen, wanted, excused = without_excused(seen, wanted, in_outage)
    seen_once, wanted_once = (Counter(map(_comparable, side)) for side in (seen, wanted))
    copies = Counter(each.id for each in everything)
    letters, bad = Counter(each.value for each in cluster.dead_letters()), Counter(traffic.bad)
    resumed = {each.resolves: each.time for each in everything if each.type == "agent.resumed"}
    dormancies = [each for each in everything if each.type == "agent.dormant"]
    facts = {
        "actions": len(traffic.actions),
        "without an id": sum(action.id is None for action in traffic.actions),
        **traffic.counts,
        "posts and exports that were tried again": traffic.poster.repeats
        + traffic.exporter.repeats,
        "heartbeats that their sender gave up on": traffic.lossy.dropped,
        "repeats of an id": expected.duplicates,
        "agents forgotten": len(traffic.forgetting.forgotten),
        "bad records": len(traffic.bad),
        "transitions compared": len(wanted),
        "incidents": dict(Counter(each.type for each in wanted if each.type in INCIDENTS)),
        "tenants' incidents and their ends": len(of_tenants),
        "of those, dated as from a file": len(of_tenants & copies.keys()),
        "dormancies": len(dormancies),
        "of those, raised by the clock": sum(
            each.emitted + skew_ms(each.tenant) < resumed.get(each.id, inf) for each in dormancies
        ),
        "gaps left to an outage": excused,
    }
    wrong = {
        "scores that differ": tenant_differences(
            *map(_in_any_order, (scorecard["tenants"], expected.tenants))
        ),
        "transitions lost": list(wanted_once - seen_once),
        "transitions doubled": [name for name, count in copies.items() if count > 1],
        "false transitions": list(seen_once - wanted_once),
        "dead letters lost or doubled": [*(letters - bad), *(bad - letters)],
        **traffic.forgetting.wrong(everything),
    }
    return Outcome(facts, wrong)


def _is_compared(event):
    if event.tenant in (UNKEYED, TRACED, LOSSY):
        return event.type in (*LIVENESS, *INCIDENTS) and event.agent
    return event.type not in FROM_REPORTS and event.tenant != forgetting.TENANT


def _comparable(event):
    if event.tenant == UNKEYED:
        return event.type, event.agent, event.time
    return json.encode(event, order="sorted")


def _in_any_order(tenants):
    """Each action must count once, also where the order of actions or of reports may change."""

    def counts(tools):
        return {name: (each["calls"], each["errors"]) for name, each in (tools or {}).items()}

    def totals(card):
        agents = {
            name: {"concerns": [], "dispatches": each["calibration"]["total"], **each["liveness"]}
            for name, each in card["agents"].items()
        }
        return {"agents": agents}

    return {
        name: (totals(card) if name in (UNKEYED, TRACED) else card)
        | {"tools": counts(card["tools"]), "outage": None, "concerns": []}
        for name, card in tenants.items()
        if name != LOSSY
    }
