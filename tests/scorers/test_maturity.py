from random import Random

import pytest

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.vocabulary import DIMENSIONS
from fleetpulse.scorers.maturity import CEILINGS
from fleetpulse.scorers.replay import replay
from tests.support.actions import DEFAULTS, act


def assessment(base=3, family="review", scores=None, **fields):
    scores = dict.fromkeys(DIMENSIONS, base) | (scores or {})
    return act("maturity", family=family, scores=scores, **fields)


def run(*actions, settings=DEFAULTS):
    result = replay(actions, settings)
    return result.tenants["acme"]["maturity"], result.transitions


def test_the_level_equals_the_plain_rule():
    rng = Random(1)
    for _ in range(300):
        scores = {name: rng.choices(range(5), (1, 1, 1, 3, 60))[0] for name in DIMENSIONS}
        critical = rng.sample(DIMENSIONS, rng.randint(1, 10))
        conditions = [name for name in CEILINGS if rng.random() < 0.1]
        governed = rng.random() < 0.5
        level = 5 if governed and set(scores.values()) == {4} else min(scores[n] for n in critical)
        level = min([level, *(CEILINGS[name] for name in conditions)])
        cards, _ = run(
            assessment(
                scores=scores, critical=critical, conditions=conditions, self_governed=governed
            )
        )
        assert cards["review"]["level"] == level
        assert cards["review"]["suspended"] == ("critical_violation" in conditions)
        assert bool(cards["review"]["held_by"]) == (level < 5)


@pytest.mark.parametrize(
    ("action", "level", "held_by"),
    [
        (assessment(scores={"recovery": 2}), 2, ["recovery"]),
        (
            assessment(4, conditions=["unaudited_writes", "ungated_parallelism"]),
            1,
            ["unaudited_writes"],
        ),
        (
            assessment(4, scores={"context": 1}, critical=["intent"]),
            4,
            ["context", "self_governed"],
        ),
    ],
)
def test_it_names_what_holds_the_level_down(action, level, held_by):
    card = run(action)[0]["review"]
    assert (card["level"], card["held_by"]) == (level, held_by)


def test_only_a_level_that_moves_is_announced():
    assert run(assessment(3), assessment(4, scores={"intent": 3}), assessment(1, "other"))[1] == []
    (event,) = run(assessment(3), assessment(2))[1]
    assert (event.type, event.from_, event.to) == ("maturity.changed", "M3", "M2")


def test_a_change_makes_an_assessment_stale_once_until_the_next():
    change = act("harness_change", reason="engine")
    cards, events = run(assessment(), assessment(family="b"), change, change, assessment())
    assert [(each.type, each.details["family"]) for each in events] == [
        ("maturity.reassess", "b"),
        ("maturity.reassess", "review"),
    ]
    assert {family: card["stale"] for family, card in cards.items()} == {"b": True, "review": False}


def test_a_change_to_another_family_or_before_any_assessment_fires_nothing():
    other = act("harness_change", reason="vendor", family="other")
    cards, events = run(act("harness_change", reason="vendor"), assessment(), other)
    assert (events, cards["review"]["stale"]) == ([], False)


def test_families_are_capped():
    result = replay([assessment(family=n) for n in "abca"], ScoringSettings(max_families=2))
    assert (list(result.tenants["acme"]["maturity"]), result.overflow) == (
        ["a", "b"],
        {"max_families": 1},
    )
