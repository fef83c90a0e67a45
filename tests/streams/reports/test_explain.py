from dataclasses import replace
from random import Random

import pytest

from fleetpulse.schemas.times import DAY_MS
from fleetpulse.streams.reports.explain.page import explanation
from fleetpulse.streams.reports.report.page import report
from fleetpulse.streams.tools.demo.history import simulate
from tests.support.actions import DEFAULTS, T0, act, random_actions, signals, tasks
from tests.support.documents import by_hand, printed, snapshot_of

UNUSUAL = replace(
    DEFAULTS,
    w_channel_min_actions=12,
    rs_usage_weight=3,
    rs_feedback_weight=0.7,
    rs_usage_60d_weight=1,
    rs_phase_weight=2,
    rs_negative_factor=0.5,
    rs_freshness_per_day=0.25,
)


def scores_of(card):
    """The card's figures, under the names that an explanation gives them."""
    w, record, rs = (card[key] or {} for key in ("w", "calibration", "relevance"))
    scores = {
        "W": w.get("score"),
        **w.get("channels", {}),
        "ratio": record.get("ratio"),
        "error ratio": record.get("error_ratio"),
        **dict(zip(("from", "to"), record.get("interval") or (), strict=False)),
        "RS": rs.get("score"),
        **{part: rs.get(part) for part in ("usage", "affinity", "freshness")},
        "feedback": rs["feedback"] if rs and any(rs["evidence"]["feedback"]) else None,
    }
    return {name: score for name, score in scores.items() if score is not None}


def check_every_agent(snapshot):
    checked = set()
    for agent, card in snapshot.tenants["acme"]["agents"].items():
        worked, scores = by_hand(printed(explanation(snapshot, agent))), scores_of(card)
        assert {name: worked[name] for name in scores} == pytest.approx(scores, rel=1e-3, abs=2e-4)
        checked |= scores.keys()
    return checked


@pytest.mark.parametrize("settings", [DEFAULTS, UNUSUAL], ids=["defaults", "unusual"])
def test_every_score_follows_from_the_printed_numbers(settings):
    snapshot = snapshot_of(simulate(seed=1, end_ms=T0, days=70, per_day=4), settings)
    assert len(check_every_agent(snapshot)) == 14


@pytest.mark.parametrize("count", [3, 15, 60, 400])
def test_so_does_every_score_of_a_patchy_history(count):
    actions = [signals(scaling=5), *random_actions(count, count, agents=("a", "b", "c"))]
    assert check_every_agent(snapshot_of(actions, days=20))


def test_so_do_the_swarm_figures_the_trend_and_the_gain():
    draw, actions = Random(1).random, []
    doubts = {"model_uncertainty": 1, "observation_uncertainty": 3}
    for _ in range(60):
        actions += [
            act("interaction", p=draw(), accepted=draw() < 0.7, payoff=draw() - 2),
            act("prediction", predicted=draw(), observed=draw()),
            act("belief_update", prior=0, observation=1, posterior=draw(), **doubts),
        ]
    snapshot = snapshot_of(actions)
    card = snapshot.tenants["acme"]["agents"]["builder"]
    worked = by_hand(printed(explanation(snapshot, "builder")))
    figures = {**card["swarm"], **card["mismatch"]["test"], **card["gain"]}
    assert len(worked) == 8
    for name, value in worked.items():
        assert value == pytest.approx(figures[name.replace(" ", "_")], abs=2e-4)


@pytest.mark.parametrize(
    ("action", "title"),
    [
        (act("interaction", p=0.2, accepted=False), "SWARM: unknown"),
        (act("interaction", p=1, accepted=True), "SWARM: unknown"),
        (act("replay", decision_id="d", decision="a"), "SWARM: unknown"),
        (act("surprise", level=0.5), "Development: unknown"),
        (act("retrospective", errors_found=0), "Development: unknown"),
        (act("dispatch", outcome="errored"), "Calibration: no ratio"),
        (act("profile"), "Relevance: unknown"),
        (act("status", state="retired"), "Liveness: retired"),
    ],
)
def test_one_action_is_enough_to_read(action, title):
    snapshot = snapshot_of([action])
    out = printed(explanation(snapshot, "builder"))
    assert title in out
    assert "None" not in out + printed(report(snapshot))


def test_weights_are_rescaled_over_the_known_parts():
    out = printed(explanation(snapshot_of(tasks("green", 3)), "builder"))
    assert "the weights are usage 67% and feedback 33%" in out
    assert "RS = (0.4 × 100 + 0.2 × 50) / 0.6 = 83.3333" in out
    assert "Calibration: send dispatch actions." in out


def test_the_costliest_action_comes_first():
    slips = [
        act("dispatch", outcome="partial", task="Small"),
        act("dispatch", outcome="blocked", task="Large"),
    ]
    out = printed(explanation(snapshot_of([*tasks("green", 20), *slips]), "builder"))
    assert out.index("dispatch blocked: Large") < out.index("dispatch partial: Small")


def test_a_low_w_says_how_long_and_what_ends_it():
    snapshot = snapshot_of(tasks("blocked", 10), at=T0 + 3 * DAY_MS)
    out = printed(explanation(snapshot, "builder"))
    assert "It has spent 3 days under 0.5, and is low until it reaches 0.55." in out
    assert "Liveness: dormant" in out
