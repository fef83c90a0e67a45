from collections import defaultdict
from dataclasses import replace
from typing import Any

import pytest

from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.model import View
from fleetpulse.scorers.replay import replay
from tests.support import batch
from tests.support.actions import DEFAULTS, T0, act, of_type, random_actions, signals, timeline

AGENTS = tuple("abcde")
PROJECT = [act("project", project_type="SAAS"), signals(scaling=5)]


@pytest.mark.parametrize("late", [0, 0.15])
@pytest.mark.parametrize("seed", range(3))
def test_rs_and_its_parts_after_every_action(seed: int, late: float) -> None:
    fleet, histories, situation = Fleet(DEFAULTS), defaultdict(list), (None, None)
    for place, action in enumerate(random_actions(seed, 200, late=late, agents=AGENTS)):
        if place == 50:
            for each in PROJECT:
                fleet.apply(each)
            situation = ("scaling", "SAAS")
        fleet.apply(action)
        histories[action.agent].append(action)
        expected = batch.relevance(histories, *situation, fleet.now)
        for agent, card in fleet.scorecard(View(fleet.now, DEFAULTS))["acme"]["agents"].items():
            if card["relevance"]:
                del card["relevance"]["evidence"]  # The tests of `explain` recompute RS from it.
            assert card["relevance"] == pytest.approx(expected.get(agent))


def day_end_events(actions: list[Any], until: int) -> list[tuple[str, int, str]]:
    events, statuses, unused = [], {}, set()
    for midnight in range(T0 + DAY_MS, until + 1, DAY_MS):
        fleet = {n: [a for a in actions if a.agent == n and a.time < midnight] for n in AGENTS}
        cards = batch.relevance(fleet, "scaling", "SAAS", midnight - 1)
        was_unused, unused = unused, set()
        statuses = {agent: status for agent, status in statuses.items() if agent in cards}
        for agent, card in cards.items():
            if card["status"]:
                if statuses.get(agent, card["status"]) != card["status"]:
                    events.append(("relevance.changed", midnight, agent))
                statuses[agent] = card["status"]
            last = (batch.of_kind(fleet[agent], "task", "dispatch") or fleet[agent][:1])[-1]
            if batch.days_since(last.time, midnight - 1) >= 30:
                unused.add(agent)
                if agent not in was_unused:
                    events.append(("relevance.unused", midnight, agent))
    return events


@pytest.mark.parametrize("seed", range(3))
def test_day_end_events_equal_a_plain_look_at_every_midnight(seed: int) -> None:
    actions = list(random_actions(seed, 150, agents=AGENTS))
    until = actions[-1].time + 150 * DAY_MS
    events = of_type(replay([*PROJECT, *actions], DEFAULTS, at=until).transitions, "relevance.")
    assert [(each.type, each.time, each.agent) for each in events] == day_end_events(actions, until)
    assert {each.type for each in events} == {"relevance.changed", "relevance.unused"}


@pytest.mark.parametrize("first", [act("profile"), act("dispatch", outcome="clean")])
def test_unused_fires_at_the_end_of_the_thirtieth_day(first: Any) -> None:
    due = T0 + 31 * DAY_MS
    assert of_type(replay([first], DEFAULTS, at=due - 1).transitions, "relevance.un") == []
    [unused] = of_type(replay([first], DEFAULTS, at=due).transitions, "relevance.un")
    assert (unused.time, unused.trigger, unused.value) == (due, "ET-03", 30)


@pytest.mark.parametrize(("feedback", "status"), [(79.5, "active"), (79.49, "stable")])
def test_the_status_rounds_half_up(feedback: float, status: str) -> None:
    settings = replace(DEFAULTS, rs_usage_weight=0, rs_default_feedback=feedback)
    agents = replay([act("dispatch", outcome="clean")], settings).tenants["acme"]["agents"]
    assert agents["builder"]["relevance"]["status"] == status


def test_freshness_that_fades_slowly_is_followed_to_its_end() -> None:
    settings = replace(DEFAULTS, rs_freshness_per_day=0.25, rs_feedback_weight=0)
    result = replay([act("profile"), act("skill_update")], settings, at=T0 + 500 * DAY_MS)
    assert timeline(result.transitions)[-1] == ("relevance.changed", T0 + 324 * DAY_MS)
