import statistics
from collections import defaultdict

import pytest

from fleetpulse.schemas.times import DAY_MS, MINUTE_MS
from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.model import View
from fleetpulse.scorers.replay import Replay, replay
from tests.support import batch
from tests.support.actions import DEFAULTS, T0, act, random_actions, tasks, timeline


def tenant_events(result: Replay | Fleet) -> list[tuple[str, int]]:
    return timeline((each for each in result.transitions if each.agent is None), "w.")


@pytest.mark.parametrize("late", [0, 0.15])
@pytest.mark.parametrize("seed", range(3))
def test_totals_equal_plain_sums_after_every_action(seed: int, late: float) -> None:
    fleet, histories, compared = Fleet(DEFAULTS), defaultdict(list), 0
    for action in random_actions(seed, 250, late=late, agents=("a", "b", "c")):
        fleet.apply(action)
        histories[action.agent].append(action)
        days = (None, 7, 90)[action.time % 7 % 3]
        card = fleet.scorecard(View(fleet.now, DEFAULTS, days))["acme"]

        assert card["failing_pairs"] == batch.failing_pairs(histories, days, fleet.now)
        counts = batch.calibration([a for h in histories.values() for a in h], None, fleet.now)
        totals = {key: counts[key] for key in ("total", "last_30d", "last_7d")}
        assert card["dispatches"] == (totals if counts["total"] else None)

        firm = [w for each in card["agents"].values() if (w := each["w"]) and not w["provisional"]]
        if not firm:
            assert card["w"] is None
            continue
        with_memory = [w["score"] for w in firm if w["channels"]["memory"] is not None]
        assert card["w"]["score"] == pytest.approx(statistics.fmean(w["score"] for w in firm))
        assert card["w"]["memory_w"] == pytest.approx(batch.blend(*((w, 1) for w in with_memory)))
        compared += 1
    assert compared > 50


def test_failing_pairs_come_from_an_agents_last_hundred_failures() -> None:
    failures = [
        act("dispatch", outcome="partial", task=task) for task in ["old"] * 200 + ["new"] * 99
    ]
    pairs = replay(failures, DEFAULTS).tenants["acme"]["failing_pairs"]
    assert [(pair["task"], pair["count"]) for pair in pairs] == [("new", 99), ("old", 1)]


def test_a_tenant_has_episodes_too_judged_by_the_minute() -> None:
    result = replay(tasks("blocked", 10, T0 + 1), DEFAULTS, at=T0 + 40 * DAY_MS)
    assert tenant_events(result) == [
        ("w.low", T0 + MINUTE_MS),
        ("w.governance", T0 + MINUTE_MS + 7 * DAY_MS),
        ("w.cleared", T0 + MINUTE_MS + 30 * DAY_MS),
    ]


def test_a_dip_within_one_minute_goes_unseen() -> None:
    dip = [*tasks("blocked", 10), *tasks("green", 20, T0 + MINUTE_MS - 1)]
    assert tenant_events(replay(dip, DEFAULTS, at=T0 + DAY_MS)) == []


def test_the_last_minute_of_a_file_is_judged() -> None:
    assert tenant_events(replay(tasks("blocked", 10, T0 + 5), DEFAULTS)) == [("w.low", T0 + 5)]


def test_late_actions_raise_nothing_for_a_tenants_past() -> None:
    fleet = Fleet(DEFAULTS)
    fleet.advance(T0)
    for action in tasks("blocked", 10, T0 - 10 * DAY_MS):
        fleet.apply(action)
    fleet.advance(T0 + DAY_MS)
    assert tenant_events(fleet) == [("w.low", T0 + MINUTE_MS)]
