from itertools import combinations
from random import Random
from statistics import fmean, pstdev
from typing import Any

import pytest
from msgspec import msgpack

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.mismatch.trajectory import Trajectory
from tests.support.actions import T0, Driver, act, of_type


def misses(values: list[float], time: int = T0) -> list[Any]:
    return [act("prediction", time, predicted=0, observed=value) for value in values]


def balance(older: list[float], newer: list[float]) -> int:
    return sum((new > old) - (new < old) for old in older for new in newer)


def test_running_figures_equal_the_batch_ones_through_storage() -> None:
    rng, driver, pairs = Random(1), Driver(), []
    for _ in range(260):
        pairs.append((rng.choice((0, 0.2, 0.5, 1, 3)), rng.choice((0, 1, -2))))
        driver.state = msgpack.decode(msgpack.encode(driver.state), type=AgentState)
        driver.send(act("prediction", predicted=pairs[-1][0], observed=pairs[-1][1]))
        card, held = driver.card()["mismatch"], pairs[-200:]
        gaps = [abs(o - p) for p, o in held]
        verdicts = [abs(o - p) < 0.5 for p, o in held if p <= 1 and o >= 0]
        assert (card["predictions"], card["mean"]) == (len(gaps), pytest.approx(fmean(gaps)))
        assert card["confirmed"] == (fmean(verdicts) if verdicts else None)
        assert (card["trajectory"] == "unknown") == (len(gaps) < 30)
        if test := card["test"]:
            half = len(gaps) // 2
            assert test["rises"] - test["falls"] == balance(gaps[:half], gaps[half:])


def test_the_deviation_is_that_of_every_possible_order() -> None:
    values = [1.0, 1.0, 1.0, 2.0, 5.0, 5.0, 7.0, 8.0, 9.0]
    balances = [
        balance([values[i] for i in older], [v for i, v in enumerate(values) if i not in older])
        for older in combinations(range(9), 4)
    ]
    found = Trajectory.of(values, ScoringSettings(mismatch_min_predictions=2))
    assert found.deviation == pytest.approx(pstdev(balances))


@pytest.mark.parametrize("error", [0, 0.1, 1 / 3])
@pytest.mark.parametrize("stride", [0, 0.1, 7.3, 1e5])
def test_rounding_error_that_grows_with_the_values_is_no_drift(error: float, stride: float) -> None:
    actions = [
        act("prediction", predicted=n * stride, observed=n * stride / 3 * 3 + error)
        for n in range(200)
    ]
    assert Driver(*actions).card()["mismatch"]["trajectory"] == "stable"


@pytest.mark.parametrize("unit", [1e-300, 1e-12, 1, 1e99])
def test_the_unit_does_not_matter(unit: float) -> None:
    values = [unit * each for each in [3, 4] * 20 + [1, 3] * 20]
    test = Driver(*misses(values)).card()["mismatch"]["test"]
    assert (test["rises"], test["falls"]) == (0, 1200)


@pytest.mark.parametrize(("wrong", "fired"), [(17, ["drifting"]), (16, [])])
def test_the_event_is_stricter_than_the_label(wrong: int, fired: list[str]) -> None:
    driver = Driver(*misses([0] * (200 - wrong) + [1] * wrong))
    assert driver.card()["mismatch"]["trajectory"] == "drifting"
    assert [event.to for event in of_type(driver.events, "mismatch")] == fired


def test_drift_ends_after_ten_calm_checks_and_no_earlier_than_it_began() -> None:
    driver = Driver(*misses([0] * 100 + [1] * 379, T0 + 5))
    (began,) = of_type(driver.events, "mismatch")
    _, ended = of_type(driver.send(*misses([1], T0)).events, "mismatch")
    assert (ended.from_, ended.to, ended.resolves) == ("drifting", "stable", began.id)
    assert ended.time == began.time


def test_a_first_trajectory_fires_nothing() -> None:
    driver = Driver(*misses(list(range(300))))
    assert (driver.card()["mismatch"]["trajectory"], driver.events) == ("drifting", [])


def test_surprise_has_its_own_trajectory_and_raises_nothing() -> None:
    driver = Driver(*(act("surprise", level=level) for level in [0.8] * 150 + [0.2] * 100))
    card = driver.card()["mismatch"]
    assert (card["predictions"], card["mean"], card["trajectory"]) == (0, None, "unknown")
    surprise = card["surprise"]
    assert (surprise["levels"], surprise["trajectory"], driver.events) == (200, "developing", [])
    assert surprise["mean"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("values", "found_and_repeated", "stagnating"),
    [
        ([1] * 30, [(4, 2)], True),
        ([1] * 30, [(5, 2)], False),
        ([1] * 30, [(0, 0)] * 3, True),
        ([1] * 30, [(0, 0)] * 2, False),
        ([1] * 30, [(0, 0)] * 3 + [(2, 0)], False),
        ([1] * 15 + [0] * 15, [(4, 4)], False),
        ([1] * 29, [(4, 4)], None),
        ([1] * 30, [], None),
    ],
)
def test_stagnation(values: list, found_and_repeated: list, stagnating: bool | None) -> None:
    looks = [act("retrospective", errors_found=f, errors_repeated=r) for f, r in found_and_repeated]
    assert Driver(*misses(values), *looks).card()["mismatch"]["stagnating"] is stagnating


def test_retrospectives_count_for_ninety_days() -> None:
    driver = Driver(act("retrospective", errors_found=4, errors_corrected=3, errors_repeated=1))
    shares = driver.wait_until(T0 + 90 * DAY_MS - 1).card()["mismatch"]["retrospectives"]
    assert (shares["corrected"], shares["repeated"]) == (0.75, 0.25)
    assert driver.wait_until(T0 + 90 * DAY_MS).card()["mismatch"] is None
