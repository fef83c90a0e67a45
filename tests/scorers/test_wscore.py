import pytest

from fleetpulse.schemas.times import DAY_MS
from tests.support.actions import T0, Driver, act, tasks


def test_a_task_is_worth_less_for_each_iteration_and_block() -> None:
    card = Driver(act("task", verdict="yellow", iterations=3, p0_blocks=1)).card()["w"]
    assert card["score"] == pytest.approx((0.7 * 0.64 * 0.5 + 0.5) / 2)


def test_a_crash_gives_no_w() -> None:
    assert Driver(act("dispatch", outcome="errored")).card()["w"] is None


def test_a_channel_counts_from_its_fifth_action() -> None:
    driver = Driver(*tasks("green", 10))
    healthy = driver.card()["w"]["score"]
    assert driver.send(*[act("receipt", faults=["gap"])] * 4).card()["w"]["score"] == healthy
    assert driver.send(act("receipt", faults=["gap"])).card()["w"]["score"] < 0.5


def test_only_channels_that_count_make_w_firm() -> None:
    driver = Driver(*tasks("green", 9), *[act("receipt")] * 4)
    assert driver.card()["w"]["provisional"]
    assert not driver.send(*tasks("green", 1)).card()["w"]["provisional"]


@pytest.mark.parametrize(("age", "kept"), [(30 * DAY_MS - 1, True), (30 * DAY_MS, False)])
def test_a_channel_is_emptied_after_thirty_days(age: int, kept: bool) -> None:
    driver = Driver(act("receipt"), *tasks("green", 1, T0 + DAY_MS), *tasks("green", 1, T0 + age))
    assert (driver.card()["w"]["channels"]["audit"] is not None) == kept


def test_w_lapses_after_thirty_days() -> None:
    driver = Driver(*tasks("green", 1))
    assert driver.wait_until(T0 + 30 * DAY_MS - 1).card()["w"]
    assert driver.wait_until(T0 + 30 * DAY_MS).card()["w"] is None


def test_the_ten_most_recently_active_sessions_are_kept() -> None:
    names = [*"abcdefghij", "a", "k"]
    card = Driver(*(act("task", verdict="green", session=name) for name in names)).card()["w"]
    assert [each["session"] for each in card["sessions"]] == [*"cdefghij", "a", "k"]
    assert card["sessions"][-1]["score"] == card["score"]
