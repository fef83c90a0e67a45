from dataclasses import replace
from random import Random

import pytest

from fleetpulse.schemas.times import DAY_MS, HOUR_MS
from fleetpulse.scorers.replay import replay
from tests.support.actions import DEFAULTS, T0, Driver, act, of_type, random_actions, signals


def test_the_order_of_lines_does_not_matter() -> None:
    actions = list({a.time: a for a in random_actions(1, 400, agents=("a", "b"))}.values())
    ordered, shuffled = (
        replay(actions, DEFAULTS),
        replay(Random(1).sample(actions, len(actions)), DEFAULTS),
    )
    assert (shuffled.transitions, shuffled.tenants) == (ordered.transitions, ordered.tenants)


def test_the_earliest_copy_of_an_id_stands_for_each_agent() -> None:
    result = replay(
        [
            act("dispatch", T0 + 1, id="1", outcome="blocked"),
            act("dispatch", T0, id="1", outcome="clean"),
            act("dispatch", T0, id="1", outcome="clean", agent="other"),
            *[act("dispatch", outcome="partial")] * 2,
        ],
        DEFAULTS,
    )
    assert (result.scored, result.duplicates) == (4, 1)
    assert result.tenants["acme"]["agents"]["builder"]["calibration"]["recent"] == "c1 b0 e0 p2"


def test_actions_after_the_clock_are_left_out() -> None:
    result = replay([act("heartbeat"), act("heartbeat", T0 + 1)], DEFAULTS, at=T0)
    assert (result.scored, result.later) == (1, 1)


@pytest.mark.parametrize("seed", range(4))
def test_a_ticking_clock_gives_an_agent_the_same_events_as_a_file(seed: int) -> None:
    actions, live = list(random_actions(seed, 300)), Driver()
    for action in actions:
        for tick in range(live.now or T0, action.time, 11 * HOUR_MS):
            live.wait_until(tick)
        live.send(action)
    live.wait_until(live.now + 40 * DAY_MS)
    from_file = replay(actions, DEFAULTS, at=live.now).transitions
    assert live.events == [t for t in from_file if t.agent and "relevance" not in t.type]


def test_like_events_at_one_instant_have_different_ids() -> None:
    checks = [signals(scaling=5), signals(sunset=5), signals(scaling=5)]
    assert len({each.id for each in replay(checks, DEFAULTS).transitions}) == 6


def test_names_with_a_slash_share_neither_state_nor_ids() -> None:
    twins = [act("heartbeat", tenant="a/b", agent="c"), act("heartbeat", tenant="a", agent="b/c")]
    one, other = replay(twins, DEFAULTS, at=T0 + HOUR_MS).transitions
    assert one.id != other.id


def test_ids_stay_the_same_from_release_to_release() -> None:
    [dormant] = of_type(replay([act("heartbeat")], DEFAULTS, at=T0 + HOUR_MS).transitions, "agent.")
    assert dormant.id == "cc9754957b1ae8fa494ce468e1b27760"


def test_what_is_over_a_cap_is_refused_and_the_rest_is_scored() -> None:
    names = [("a", "1"), ("a", "2"), ("a", "3"), ("b", "1"), ("c", "1"), ("a", "1")]
    actions = [act("heartbeat", tenant=tenant, agent=agent) for tenant, agent in names]
    result = replay(actions, replace(DEFAULTS, max_tenants=2, max_agents=2))
    assert [action for action, _ in result.over_cap] == [actions[2], actions[4]]
    held = {name: list(card["agents"]) for name, card in result.tenants.items()}
    assert (held, result.scored) == ({"a": ["1", "2"], "b": ["1"]}, 4)
