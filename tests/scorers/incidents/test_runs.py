"""Open runs: hangs, loops, and how they bear on dormancy."""

from dataclasses import replace
from itertools import cycle
from random import Random

import pytest

from fleetpulse.schemas.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from tests.support.actions import DEFAULTS, T0, Driver, act, timeline
from tests.support.runs import call, end, run, runs

LIMIT = 30 * MINUTE_MS


def test_a_run_holds_its_agent_as_working_until_its_dispatch():
    driver = Driver(call("a", T0))
    assert (driver.card()["liveness"]["state"], driver.card()["runs"]["open"]) == ("active", 1)
    card = driver.send(end("a", T0 + 1)).wait_until(T0 + DAY_MS).card()
    assert (card["liveness"]["state"], card["runs"]["open"], driver.events) == ("idle", 0, [])


def test_one_replica_of_five_hangs_while_the_others_go_on():
    driver = Driver(call("stuck", T0, instance="pod-3"), *runs(60, T0 + SECOND_MS))
    [hung] = driver.events
    assert (hung.type, hung.time) == ("run.hung", T0 + LIMIT)
    assert hung.details["evidence"] == [
        {
            "time": "2026-01-01T00:00:00.000Z",
            "run": "stuck",
            "trace": "trace-stuck",
            "instance": "pod-3",
            "tool": "search",
        }
    ]
    [concern] = driver.card()["concerns"]
    assert (concern["name"], concern["since"]) == ("run.hung", "2026-01-01T00:30:00.000Z")
    assert concern["evidence"] == hung.details["evidence"]
    ended = driver.send(end("stuck", T0 + 2 * HOUR_MS, "errored")).events[-1]
    assert (ended.type, ended.resolves, driver.card()["concerns"]) == ("run.ended", hung.id, [])


def test_a_run_that_a_deploy_killed_is_one_hang_and_its_replacement_is_not_dormant():
    driver = Driver(*run(T0 - HOUR_MS, version="1"), call("killed", T0, version="1"))
    driver.send(*run(T0 + MINUTE_MS, version="2")).wait_until(T0 + 3 * DAY_MS)
    hung, ended = driver.events
    assert (hung.type, hung.time) == ("run.hung", T0 + LIMIT)
    assert hung.details["changed"] == {"version": ["1", "2"]}
    assert (ended.resolves, ended.details["reason"]) == (hung.id, "abandoned")
    assert driver.card()["liveness"]["state"] == "idle"


@pytest.mark.parametrize("abandon_seconds", [0, 6 * 3600])
def test_when_the_whole_agent_falls_silent_it_is_dormant_and_nothing_else(abandon_seconds):
    driver = Driver(settings=replace(DEFAULTS, run_abandon_seconds=abandon_seconds))
    driver.send(*(call(f"r{n}", T0 + n * MINUTE_MS) for n in range(3)))
    [dormant] = driver.wait_until(T0 + 2 * HOUR_MS).events
    assert (dormant.type, dormant.time) == ("agent.dormant", T0 + 2 * MINUTE_MS + LIMIT)
    assert dormant.details["evidence"][0]["trace"] == "trace-r2"
    driver.send(*run(T0 + 3 * HOUR_MS)).wait_until(T0 + 3 * DAY_MS)
    assert [each.type for each in driver.events] == ["agent.dormant", "agent.resumed"]
    assert driver.card()["runs"]["open"] == 0


def test_a_doubtful_hang_is_told_as_soon_as_the_agent_acts():
    driver = Driver(call("a", T0), call("b", T0 + 5 * MINUTE_MS))
    driver.send(act("heartbeat", T0 + LIMIT + MINUTE_MS))
    assert timeline(driver.events) == [("run.hung", T0 + LIMIT + MINUTE_MS)]


def test_another_replicas_idle_hides_no_hang():
    driver = Driver(call("a", T0), act("status", T0, state="idle")).wait_until(T0 + HOUR_MS)
    assert timeline(driver.events) == [("run.hung", T0 + LIMIT)]


def test_a_hung_run_that_goes_on_is_resolved_and_watched_again():
    driver = Driver(call("a", T0), *run(T0 + MINUTE_MS), call("a", T0 + HOUR_MS))
    driver.wait_until(T0 + 2 * HOUR_MS)
    assert [each.type for each in driver.events] == ["run.hung", "run.ended", "agent.dormant"]
    assert driver.events[1].details["reason"] == "resumed"


def test_what_comes_after_a_run_opens_nothing():
    late = [call("a", T0), act("task", T0 + HOUR_MS, verdict="green", run="long-gone")]
    driver = Driver(end("a", T0 + 1), *late, act("feedback", sentiment="positive", run="b"))
    assert (driver.wait_until(T0 + DAY_MS).events, driver.card()["runs"]["open"]) == ([], 0)


def test_a_name_that_is_used_again_later_is_a_new_run():
    driver = Driver(end("nightly", T0), call("nightly", T0 + 5 * MINUTE_MS))
    assert driver.card()["runs"]["open"] == 0
    assert driver.send(call("nightly", T0 + DAY_MS)).card()["runs"]["open"] == 1


def test_history_that_is_imported_beside_live_work_hangs_nowhere():
    now = T0 + 7 * DAY_MS
    driver = Driver(*run(now), call("old", T0), *run(now + MINUTE_MS), end("old", T0 + 1))
    assert driver.wait_until(now + DAY_MS).events == []


def test_the_limit_is_the_profiles():
    driver = Driver(call("a", T0), act("profile", T0 + 1, silence_seconds=60.0), *run(T0 + 5000))
    assert timeline(driver.wait_until(T0 + HOUR_MS).events) == [("run.hung", T0 + MINUTE_MS)]
    driver = Driver(act("profile", silence_seconds=0.0), call("a", T0), *run(T0 + 5000))
    assert (driver.wait_until(T0 + DAY_MS).events, driver.card()["runs"]["open"]) == ([], 0)


def test_retiring_resolves_what_is_open():
    driver = Driver(call("a", T0), *run(T0 + 1), act("status", T0 + HOUR_MS, state="retired"))
    hung, ended = driver.wait_until(T0 + DAY_MS).events
    assert (ended.resolves, ended.details["reason"]) == (hung.id, "retired")


def calls(signatures, number, gap=SECOND_MS, name="a"):
    pairs = zip(range(number), cycle(signatures))
    return [call(name, T0 + n * gap, signature=signature) for n, signature in pairs]


@pytest.mark.parametrize("signatures", ["x", "xy", "xyz", "xxy"])
def test_a_loop_is_told_once_by_its_eighth_round(signatures):
    driver = Driver(*calls(signatures, 497), end("a", T0 + HOUR_MS // 4, "partial"))
    looping, ended = driver.events
    assert (looping.type, looping.details["cycle"]) == ("run.looping", len(signatures))
    assert looping.value == 8 * len(signatures)
    assert (ended.type, ended.resolves, ended.to) == ("run.ended", looping.id, "partial")


def test_concurrent_runs_neither_hide_a_loop_nor_make_one():
    others = [call(f"r{n}", T0 + n * SECOND_MS, signature="x") for n in range(20)]
    mixed = sorted([*others, *calls("y", 20)], key=lambda each: each.time)
    assert [each.details["run"] for each in Driver(*mixed).events] == ["a"]


def test_polling_is_no_loop_while_its_result_changes_and_has_patience_with_long_pauses():
    assert Driver(*calls(map(str, range(300)), 300)).events == []
    assert Driver(*calls("x", 70, gap=MINUTE_MS)).events == []
    assert [each.value for each in Driver(*calls("x", 200, gap=MINUTE_MS)).events] == [71]
    same_signature = [call("a", T0 + n, f"tool-{n}", signature="x") for n in range(30)]
    assert Driver(*same_signature).events == []


def test_without_signatures_a_run_loops_when_it_is_many_times_the_longest():
    def unsigned(name, number, start):
        return [*(call(name, start + n) for n in range(number)), end(name, start + number)]

    past = [each for n in range(40) for each in unsigned(f"r{n}", 5 + n % 16, T0 + n * 1000)]
    assert Driver(*unsigned("first", 500, T0)).events == []
    assert Driver(*past, *unsigned("long", 99, T0 + HOUR_MS)).events == []
    looping, _ = Driver(*past, *unsigned("endless", 497, T0 + HOUR_MS)).events
    assert (looping.value, looping.details["cycle"]) == (100, None)


@pytest.mark.parametrize("seed", range(20))
def test_each_opening_is_resolved_once_whatever_comes_in_whatever_order(seed):
    rng, now = Random(seed), T0
    driver = Driver(settings=replace(DEFAULTS, max_open_runs=rng.choice((3, 500))))
    for _ in range(600):
        now += rng.choice((0, 1000, 1000, 1000, 1000, 10 * MINUTE_MS, LIMIT))
        time, name = now - rng.choice((0, 0, 0, 5000, HOUR_MS)), f"r{now // (3 * HOUR_MS) % 50}"
        name += rng.choice("abcd")
        choices = [
            [call(name, time, signature="x")] * rng.choice((1, 9)),
            [end(name, time, rng.choice(("clean", "errored", "errored")))],
            [
                act(
                    "status",
                    time,
                    state=rng.choice(("working", "idle")),
                    run=rng.choice((name, None)),
                )
            ],
            [act("profile", time, silence_seconds=rng.choice((0.0, 60.0, 1800.0)))],
            [act("profile", time, every_seconds=rng.choice((0.0, 60.0, 600.0)))],
            [act("status", time, state="retired")],
        ]
        driver.send(*rng.choices(choices, (20, 3, 3, 0.5, 0.5, 0.2))[0])
    driver.send(act("status", now + 1, state="retired"))
    opened = {each.id: each for each in driver.events if not each.resolves}
    closings = [each for each in driver.events if each.resolves]
    assert sorted(each.resolves for each in closings) == sorted(opened)
    assert {"run.hung", "run.looping"} <= {each.type for each in opened.values()}
    own = [each for each in closings if each.type != "agent.resumed"]
    assert all(each.time >= opened[each.resolves].time for each in own)
