"""`agent.overdue`, by a profile or by a rhythm."""

from random import Random

import pytest

from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS
from tests.support.actions import T0, Driver, act, timeline
from tests.support.runs import run

MONDAY = T0 + 4 * DAY_MS
FORMS = {
    "runs": run,
    "dispatches": lambda time: [act("dispatch", time + 9000, outcome="clean", duration_ms=9000)],
    "statuses": lambda time: [
        act("status", time, state="working"),
        act("dispatch", time + 9000, outcome="clean"),
        act("status", time + 9000, state="idle"),
    ],
    "heartbeats": lambda time: [act("heartbeat", time), act("status", time + 9, state="idle")],
    "fan-out": lambda time: [each for n in range(4) for each in run(time + n * 3000)],
}


def started(times, form="runs"):
    return Driver(*(each for time in times for each in FORMS[form](time)))


@pytest.mark.parametrize("form", FORMS)
def test_an_hourly_agent_that_stops_is_overdue_within_three_periods(form):
    rng = Random(1)
    times = [T0 + n * HOUR_MS + rng.randrange(5 * MINUTE_MS) for n in range(26)]
    driver = started(times, form).wait_until(times[-1] + 3 * HOUR_MS)
    [overdue] = driver.events
    assert (overdue.type, overdue.details["learnt"]) == ("agent.overdue", True)
    assert overdue.details["every_seconds"] == pytest.approx(3600, rel=0.05)
    assert [each["name"] for each in driver.card()["concerns"]] == ["agent.overdue"]
    driver.send(*FORMS[form](T0 + 3 * DAY_MS))
    assert [(each.type, each.resolves) for each in driver.events[1:]] == [
        ("agent.on_time", overdue.id)
    ]


@pytest.mark.parametrize(("period", "number"), [(HOUR_MS, 20), (DAY_MS, 11), (MINUTE_MS, 600)])
def test_a_rhythm_needs_a_day_and_a_dozen_runs(period, number):
    driver = started(T0 + n * period for n in range(number))
    assert driver.wait_until(T0 + 25 * DAY_MS).events == []


def test_a_missed_beat_and_a_run_by_hand_are_forgiven_and_spoil_nothing():
    hours = [*range(30), 31, 32, 32.4, 33, 34]
    driver = started(T0 + round(hour * HOUR_MS) for hour in hours).wait_until(T0 + 2 * DAY_MS)
    assert timeline(driver.events) == [("agent.overdue", T0 + round(36.5 * HOUR_MS))]


@pytest.mark.parametrize("mean_minutes", [2, 45, 600, 1440])
@pytest.mark.parametrize("office", [False, True])
def test_an_agent_that_people_start_at_will_is_never_overdue(mean_minutes, office):
    rng, now, times = Random(mean_minutes), T0, []
    while len(times) < 1500:
        now += round(rng.expovariate(1 / mean_minutes) * MINUTE_MS)
        if not office or 9 <= now % DAY_MS / HOUR_MS < 17:
            times.append(now)
    assert started(times, "dispatches").wait_until(now + 20 * DAY_MS).events == []


RESTS = {
    "nights": (20 * MINUTE_MS, lambda day, hour: 8 <= hour < 18),
    "weekends": (HOUR_MS, lambda day, hour: day % 7 < 5),
    "both": (HOUR_MS, lambda day, hour: day % 7 < 5 and 8 <= hour < 18),
    "daily": (DAY_MS, lambda day, hour: day % 7 < 5),
}


@pytest.mark.parametrize("rests", RESTS)
@pytest.mark.parametrize("first_day", range(7))
def test_a_rest_is_overdue_once_at_most_and_a_real_stop_is_still_told(rests, first_day):
    period, works = RESTS[rests]
    stop = MONDAY + 43 * DAY_MS + 12 * HOUR_MS  # a Tuesday, at noon
    times = [
        time + HOUR_MS * (time >= MONDAY + 27 * DAY_MS)  # The clocks change.
        for time in range(MONDAY + first_day * DAY_MS, stop, period)
        if works((time - MONDAY) // DAY_MS, time % DAY_MS // HOUR_MS)
    ]
    driver = started(times, "dispatches")
    assert len(timeline(driver.events, "agent.overdue")) <= 1
    assert driver.wait_until(times[-1] + 3 * period).card()["schedule"]["overdue"]


def test_a_slower_rhythm_is_overdue_while_it_is_new_and_then_learnt():
    hours = [*range(48), *range(48, 200, 6)]
    driver = started(T0 + hour * HOUR_MS for hour in hours)
    assert len(timeline(driver.events, "agent.overdue")) <= 2
    assert driver.card()["schedule"]["every_seconds"] == 6 * 3600


def test_a_long_gap_in_its_past_does_not_hide_a_new_rhythm():
    driver = started([T0 - 300 * DAY_MS, *(T0 + n * HOUR_MS for n in range(30))])
    assert driver.card()["schedule"]["every_seconds"] == 3600


def test_a_profile_needs_no_history_and_zero_turns_it_off():
    driver = Driver(act("profile", every_seconds=600.0))
    driver.send(*(act("status", T0 + n * MINUTE_MS, state="idle") for n in range(20)))
    assert timeline(driver.events) == [("agent.overdue", T0 + 15 * MINUTE_MS)]
    driver.send(act("profile", T0 + HOUR_MS, every_seconds=0.0))
    driver.send(*(each for n in range(2, 40) for each in run(T0 + n * HOUR_MS)))
    events = driver.wait_until(T0 + 9 * DAY_MS).events
    assert [each.type for each in events] == ["agent.overdue", "agent.on_time"]


def test_an_agent_at_work_is_not_overdue_until_it_has_been_idle():
    work = [act("heartbeat", T0 + n * MINUTE_MS, run="long") for n in range(60)]
    done = act("dispatch", T0 + HOUR_MS, outcome="clean", run="long")
    driver = Driver(act("profile", every_seconds=600.0), *work, done).wait_until(T0 + DAY_MS)
    assert timeline(driver.events) == [("agent.overdue", T0 + 75 * MINUTE_MS)]
