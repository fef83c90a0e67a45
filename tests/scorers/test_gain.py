from random import Random
from statistics import fmean
from typing import Any

import pytest
from msgspec import msgpack

from fleetpulse.scorers.agent import AgentState
from tests.support.actions import Driver, act


def update(prior: float, observation: float, posterior: float, model: float = 1) -> Any:
    beliefs = {"prior": prior, "observation": observation, "posterior": posterior}
    return act("belief_update", **beliefs, model_uncertainty=model, observation_uncertainty=1)


def biased(*biases: float) -> list[Any]:
    return [update(0, 1, 0.5 + bias) for bias in biases]


def test_the_running_bias_equals_the_batch_one_through_storage() -> None:
    rng, driver, biases = Random(1), Driver(), []
    for _ in range(150):
        prior, observation, posterior, model = (rng.randrange(5) for _ in range(4))
        if observation != prior:
            gain = min(2, max(-1, (posterior - prior) / (observation - prior)))
            biases = [*biases[-49:], gain - model / (model + 1)]
        driver.state = msgpack.decode(msgpack.encode(driver.state), type=AgentState)
        card = driver.send(update(prior, observation, posterior, model)).card()["gain"]
        assert (card["updates"], card["bias"]) == (len(biases), pytest.approx(fmean(biases)))


def test_an_observation_equal_to_the_prior_is_no_evidence() -> None:
    assert Driver(update(1, 1, 5)).card()["gain"] is None


def test_a_gain_that_overflows_is_clipped() -> None:
    assert Driver(update(0, 5e-324, 1e100)).card()["gain"]["mean_gain"] == 2


@pytest.mark.parametrize(
    ("bias", "count", "label"),
    [
        (0.4, 9, "unknown"),
        (0.15, 10, "calibrated"),
        (0.151, 10, "thrashing"),
        (-0.15, 10, "calibrated"),
        (-0.4, 60, "rigid"),
    ],
)
def test_labels_and_that_the_first_fires_nothing(bias: float, count: int, label: str) -> None:
    driver = Driver(*biased(*[bias] * count))
    assert (driver.card()["gain"]["label"], driver.events) == (label, [])


@pytest.mark.parametrize(
    ("bias", "fired"), [(0.193, ["thrashing"]), (0.192, []), (-0.2, ["rigid"])]
)
def test_the_event_needs_its_standard_errors(bias: float, fired: list[str]) -> None:
    # Fifty like values have a standard error of 0.01, so the bias must pass 0.1925.
    driver = Driver(*biased(*[0] * 10, *[bias] * 100))
    assert [event.to for event in driver.events] == fired


def test_each_event_resolves_the_bad_label_before_it() -> None:
    first, second, third = Driver(*biased(*[0] * 50, *[0.4] * 50, *[0] * 50, *[-0.4] * 50)).events
    assert [first.to, second.to, third.to] == ["thrashing", "calibrated", "rigid"]
    assert [first.resolves, second.resolves, third.resolves] == [None, first.id, None]


def test_a_noisy_agent_is_cleared_by_staying_calm() -> None:
    driver = Driver(*biased(*[0] * 10, *[0.4] * 50, *[1, -1] * 60))
    assert [event.to for event in driver.events] == ["thrashing"]
    driver.send(*biased(*[1, -1] * 15))
    assert [event.to for event in driver.events] == ["thrashing", "calibrated"]
