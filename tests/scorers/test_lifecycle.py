from dataclasses import replace
from random import Random
from typing import Any

import pytest

from fleetpulse.schemas.vocabulary import PHASE_SIGNALS, PHASES
from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.model import View
from fleetpulse.scorers.replay import replay
from tests.support.actions import DEFAULTS, T0, act, of_type, signals


def scores_of(check: Any) -> dict[str, float]:
    weights = dict.fromkeys(PHASES, 0.125) | {"genesis": 0.15}
    return {
        phase: round(min(1, sum(weights[phase] * check.signals.get(name, 0) for name in names)), 6)
        for phase, names in PHASE_SIGNALS.items()
    }


def confirmed_phases(checks: list[dict[str, float]]) -> list[str]:
    phases: list[str] = []
    for place, scores in enumerate(checks):
        best = [phase for phase in PHASES if scores[phase] == max(scores.values())]
        if phases and phases[-1] in best:
            continue
        top = best[0]
        led_twice = place and all(
            each[top] >= 0.25 and all(each[top] > each[other] for other in each if other != top)
            for each in checks[place - 1 : place + 1]
        )
        if scores[top] >= 0.6 or led_twice:
            phases.append(top)
    return phases


@pytest.mark.parametrize("seed", range(5))
def test_the_phase_equals_the_plain_rule_after_every_check(seed: int) -> None:
    rng, fleet, checks = Random(seed), Fleet(DEFAULTS), []
    for _ in range(100):
        counts = {phase: rng.choice((0, 0, 1, 2, 3, 4, 5, 8)) for phase in PHASES[:3]}
        check = signals(T0 + rng.randrange(10**6), **counts)  # in no order of time
        check.signals["runbooks"] = rng.choice((0, 0.5))
        fleet.apply(check)
        checks.append(scores_of(check))
        card = fleet.scorecard(View(T0 + 10**6, DEFAULTS))["acme"]["lifecycle"]
        expected = confirmed_phases(checks)
        assert (card["scores"], card["confidence"]) == (checks[-1], max(checks[-1].values()))
        assert [change["to"] for change in card["history"]] == expected
        assert [each.to for each in of_type(fleet.transitions, "lifecycle.")] == expected


@pytest.mark.parametrize(
    ("checks", "phase", "detected"),
    [
        ([{"genesis": 4}], "genesis", "genesis"),
        ([{"scaling": 4}], None, "mixed"),
        ([{"scaling": 2}] * 2, "scaling", "mixed"),
        ([{"scaling": 1}] * 2, None, "mixed"),
        ([{"scaling": 2}, {}, {"scaling": 2}], None, "mixed"),
        ([{"scaling": 3, "sunset": 3}] * 2, None, "mixed"),
        ([{"scaling": 5, "sunset": 5}], "scaling", "scaling"),
        ([{"sunset": 5}, {"scaling": 5, "sunset": 5}], "sunset", "sunset"),
        ([{"sunset": 5}, {}], "sunset", "unknown"),
    ],
)
def test_what_confirms_a_phase(checks: list[Any], phase: str | None, detected: str) -> None:
    card = replay([signals(**counts) for counts in checks], DEFAULTS).tenants["acme"]["lifecycle"]
    assert (card["phase"], card["detected"]) == (phase, detected)


def test_a_transition_is_followed_by_the_new_affinities() -> None:
    profile = act("profile", dominant_phases=["scaling"])
    changed, recalculated = replay([profile, signals(scaling=5)], DEFAULTS).transitions
    assert (changed.trigger, changed.from_, changed.to) == ("ET-01", None, "scaling")
    assert recalculated.details["affinity"] == {"builder": 100}
    assert recalculated.details["cause"] == changed.id


def test_a_large_roster_is_announced_in_parts() -> None:
    roster = [act("profile", agent=f"agent-{number}") for number in range(501)]
    parts = of_type(replay([*roster, signals(scaling=5)], DEFAULTS).transitions, "affinity.")
    assert [len(part.details["affinity"]) for part in parts] == [500, 1]
    assert parts[0].id != parts[1].id


def test_the_history_keeps_its_newest_entries() -> None:
    checks = [signals(**{phase: 5}) for phase in PHASES]
    card = replay(checks, replace(DEFAULTS, max_lifecycle_history=2)).tenants["acme"]["lifecycle"]
    assert [change["to"] for change in card["history"]] == ["scaling", "sunset"]
