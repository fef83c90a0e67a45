import pytest

from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.model import Context, Subject
from fleetpulse.scorers.wscore.episode import Episode
from tests.support.actions import DEFAULTS, T0, Driver, act, of_type, tasks, timeline

WEEK = 7 * DAY_MS


def observed(*ws: float) -> Context:
    episode, ctx = Episode(), Context(Subject(tenant="acme"), "builder", DEFAULTS, [])
    for w in ws:
        episode.observe(w, T0, ctx)
    return ctx


@pytest.mark.parametrize(
    ("ws", "expected"),
    [
        ([0.5], []),
        ([0.5 - 1e-12], []),
        ([0.5 - 1e-9], ["w.low"]),
        ([0.4, 0.55 - 1e-9, 0.4], ["w.low"]),
        ([0.4, 0.55 - 1e-12, 0.4], ["w.low", "w.recovered", "w.low"]),
    ],
)
def test_thresholds_ignore_float_noise(ws: list[float], expected: list[str]) -> None:
    assert [each.type for each in observed(*ws).out] == expected


@pytest.mark.parametrize(("w", "shown"), [(0.499, "0.49"), (0.29, "0.29")])
def test_the_summary_rounds_down(w: float, shown: str) -> None:
    assert f"fell to {shown}, below 0.5" in observed(w).out[0].summary


def test_a_provisional_w_opens_nothing() -> None:
    driver = Driver(*tasks("blocked", 9))
    assert driver.events == []
    assert timeline(driver.send(*tasks("blocked", 1)).events) == [("w.low", T0)]


def test_governance_fires_once_at_seven_days() -> None:
    driver = Driver(*tasks("blocked", 10)).wait_until(T0 + WEEK - 1)
    assert driver.card()["w"]["band"] == "low"
    assert driver.wait_until(T0 + WEEK).card()["w"]["band"] == "governance"
    driver.send(*tasks("blocked", 1, T0 + 3 * WEEK))
    assert timeline(driver.events, "w.") == [("w.low", T0), ("w.governance", T0 + WEEK)]


def test_a_blip_pauses_the_count() -> None:
    driver = Driver(*tasks("blocked", 10), *tasks("green", 8, T0 + DAY_MS))
    assert 0.5 < driver.card()["w"]["score"] < 0.55
    driver.send(*tasks("blocked", 1, T0 + 3 * DAY_MS)).wait_until(T0 + 2 * WEEK)
    assert timeline(driver.events, "w.gov") == [("w.governance", T0 + WEEK + 2 * DAY_MS)]


def test_late_actions_open_an_episode_at_the_newest_scored_time() -> None:
    driver = Driver(*tasks("green", 1), *tasks("blocked", 9, T0 - DEFAULTS.history_ms))
    assert timeline(driver.events, "w.") == [("w.low", T0)]


def test_a_late_recovery_is_not_dated_before_governance() -> None:
    driver = Driver(*tasks("blocked", 10)).wait_until(T0 + WEEK)
    driver.send(*tasks("green", 20, T0 + DAY_MS))
    assert timeline(driver.events, "w.rec") == [("w.recovered", T0 + WEEK)]


def test_retiring_clears_the_episode_and_nothing_follows() -> None:
    driver = Driver(*tasks("blocked", 10), act("status", T0 + 1, state="retired"))
    driver.send(*tasks("blocked", 10), *[act("dispatch", outcome="blocked")] * 2)
    low, cleared = driver.wait_until(T0 + 10 * WEEK).events
    assert (cleared.type, cleared.time, cleared.resolves) == ("w.cleared", T0 + 1, low.id)
    assert cleared.summary.endswith("it has retired")


def test_a_recovery_names_the_event_that_it_ends() -> None:
    low, recovered = of_type(Driver(*tasks("blocked", 10), *tasks("green", 20)).events, "w.")
    assert (recovered.from_, recovered.to, recovered.resolves) == ("low", "ok", low.id)
