"""Short, seeded runs of `benchmarks.labels`."""

import pytest

from benchmarks.labels import CHANGES, SITTERS, delays, flaps, share_right, tenant_flaps

NOISES = ("normal", "Cauchy", "0/1 from 0.2")


def test_steady_agents_are_stable() -> None:
    assert sum(share_right(noise, "steady", 500) for noise in NOISES) / len(NOISES) >= 0.99


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("shape", ["triples", "falls to a third"])
def test_a_threefold_change_is_seen(noise: str, shape: str) -> None:
    assert share_right(noise, shape, 100) >= 0.95


def test_gradual_drift_is_seen() -> None:
    assert share_right("normal", "triples gradually", 100) >= 0.8


@pytest.mark.parametrize("sitter", SITTERS)
def test_an_agent_on_a_threshold_does_not_flap(sitter: str) -> None:
    assert flaps(sitter, seed=0) <= 1


def test_a_tenant_on_two_thresholds_does_not_flap() -> None:
    assert tenant_flaps(seed=0) <= 1


@pytest.mark.parametrize("change", CHANGES)
def test_a_clear_change_fires_within_a_window(change: str) -> None:
    assert delays(change, seed=0)[0] <= 200
