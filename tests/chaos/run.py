"""One chaos run, from an empty cluster to the comparison."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import parse_time
from fleetpulse.scorers.replay import replay
from fleetpulse.streams.tools.local.broker import LocalKafka
from tests.chaos.faults import Faults, plan
from tests.chaos.traffic import SILENCE_SECONDS, Traffic
from tests.support.parity import FROM_REPORTS, replayable, tenant_differences
from tests.support.runs import INCIDENTS
from tests.support.waiting import wait_for
from tests.support.workers import Cluster


@dataclass
class Outcome:
    facts: dict[str, object]
    wrong: dict[str, list]
    """Each list is empty after an exact run."""


def run(folder, *, faults, actions, agents, brokers, seed, say=print):
    with LocalKafka(folder / "kafka", nodes=brokers) as kafka:
        settings = Settings(
            broker=kafka.address,
            partitions=4,
            silence_seconds=SILENCE_SECONDS,
            grace_seconds=1,  # a longer one would hide a clock that moved too early
            session_timeout_seconds=4,
            checkpoint_seconds=5,
        )
        with closing(Cluster(settings, folder)) as cluster:
            traffic = Traffic(settings, agents, seed)
            havoc = Faults(kafka, brokers, cluster, traffic, seed)
            traffic.start()
            names, started = plan(faults, seed, brokers), time.monotonic()
            for name in cycle(names):
                havoc.strike(name)
                number, seconds = havoc.done.total(), time.monotonic() - started
                say(f"{number:4} {name:20} {seconds:5.0f} s {len(traffic.actions):12,} actions")
                enough = number >= faults and len(traffic.actions) >= actions
                if enough and havoc.done.keys() >= set(names):
                    break
            havoc.recover()
            traffic.finish()

            survivor, *others = havoc.workers
            for worker in others:
                worker.stop()
            cluster.settle(600)
            wait_for(lambda: len(survivor.partitions()) == settings.partitions, what="one worker")
            # Runs that were left open have yet to hang, and tenants to take their last reports.
            over_at = traffic.actions[-1].time + (SILENCE_SECONDS + 10) * 1000
            wait_for(lambda: parse_time(survivor.scorecard()["at"]) > over_at, what="the last hang")
            outcome = _compare(cluster, survivor.scorecard(), traffic)
            outcome.facts["faults"] = dict(havoc.done)
            outcome.facts["of those, with all workers scoring"] = havoc.done_while_scoring
        for node in range(brokers):
            kafka.kill(node)
    return outcome


def _in_any_order(tenants):
    """Each call must count once, whatever the order in which its tenant took the reports."""

    def counts(tools):
        return {name: (each["calls"], each["errors"]) for name, each in (tools or {}).items()}

    return {
        name: card | {"tools": counts(card["tools"]), "outage": None, "concerns": []}
        for name, card in tenants.items()
    }


def _compare(cluster, scorecard, traffic):
    expected = replay(traffic.actions, cluster.settings, at=parse_time(scorecard["at"]))
    everything = cluster.transitions()
    seen, wanted = replayable(everything), replayable(expected.transitions)
    # After a broker fault the sender's partitions catch up far apart, which may move these.
    of_tenants = {each.id for each in wanted if each.type in FROM_REPORTS}
    seen, wanted = ([e for e in side if e.type not in FROM_REPORTS] for side in (seen, wanted))
    copies = Counter(each.id for each in everything)
    seen_by_id, wanted_by_id = ({each.id: each for each in side} for side in (seen, wanted))
    letters, bad = Counter(each.value for each in cluster.dead_letters()), Counter(traffic.bad)
    resumed = {each.resolves: each.time for each in everything if each.type == "agent.resumed"}
    dormancies = [each for each in everything if each.type == "agent.dormant"]
    facts = {
        "actions": len(traffic.actions),
        "without an id": sum(action.id is None for action in traffic.actions),
        "on the wrong partition": traffic.misplaced,
        "repeats of an id": expected.duplicates,
        "bad records": len(traffic.bad),
        "transitions compared": len(wanted),
        "incidents": dict(Counter(each.type for each in wanted if each.type in INCIDENTS)),
        "tenants' incidents and their ends": len(of_tenants),
        "of those, dated as from a file": len(of_tenants & copies.keys()),
        "dormancies": len(dormancies),
        "of those, raised by the clock": sum(
            each.emitted < resumed.get(each.id, 0) for each in dormancies
        ),
    }
    wrong = {
        "scores that differ": tenant_differences(
            *map(_in_any_order, (scorecard["tenants"], expected.tenants))
        ),
        "transitions lost": [each for each in wanted if seen_by_id.get(each.id) != each],
        "transitions doubled": [name for name, count in copies.items() if count > 1],
        "false transitions": [each for each in seen if each.id not in wanted_by_id],
        "dead letters lost or doubled": [*(letters - bad), *(bad - letters)],
    }
    return Outcome(facts, wrong)
