"""The early warning, on the real step. Rates and delays are seeded samples of the benchmark's."""

import math
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from statistics import fmean
from typing import Any

import pytest
from msgspec import msgpack

from benchmarks.conversations import Call
from benchmarks.early_warning import bursts
from benchmarks.early_warning.agents import SHAPES, STEADY_POPULATIONS
from benchmarks.early_warning.detector import Fleetpulse
from benchmarks.early_warning.trials import draw_fleet, run
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.agent import AgentState
from fleetpulse.scorers.warning import EarlyWarning
from fleetpulse.scorers.wscore.channels import CHANNELS
from tests.support.actions import DEFAULTS, T0, Driver, act, of_type, tasks


def scored(channel: str, good: bool, time: int = T0) -> Any:
    match channel:
        case "gate":
            return act("task", time, verdict="green" if good else "blocked")
        case "memory":
            return act("memory_write", time, rules_broken=[] if good else list("abcdef"))
        case "audit":
            return act("receipt", time, faults=[] if good else ["gap"])
    return act("decision", time, score=1.0 if good else -1.0)


def receipts(good: int = 0, bad: int = 0, time: int = T0) -> list[Any]:
    return [scored("audit", True, time)] * good + [scored("audit", False, time)] * bad


def work(rng: Random, count: int, rate: float = 0.92, **rates: float) -> Iterator[Any]:
    for name in rng.choices(CHANNELS, k=count):
        yield scored(name, rng.random() < rates.get(name, rate))


def warnings(agent: Driver) -> list[Transition]:
    return [each for each in agent.events if each.type in ("w.declining", "w.steady")]


def story(agent: Driver) -> list[str]:
    return [each.details.get("reason", "declining") for each in warnings(agent)]


def blamed(agent: Driver) -> set[str]:
    return {each["channel"] for each in agent.card()["w"]["declining_channels"]}


def declining() -> Driver:
    return Driver(*receipts(500, 3))


def test_two_slips_of_a_perfect_agent_pass_and_a_third_warns() -> None:
    agent = Driver(*receipts(5000, 2))
    assert not warnings(agent)
    assert agent.card()["w"]["declining"] is False
    assert agent.card()["w"]["declining_channels"] == []
    assert story(agent.send(*receipts(bad=1))) == ["declining"]


@pytest.mark.parametrize("channel", CHANNELS)
def test_two_slips_pass_in_any_channel_of_four(channel: str) -> None:
    agent = Driver(*work(Random(1), 3000, 1), *[scored(channel, False)] * 2)
    assert not warnings(agent)


def test_the_example_in_the_docs() -> None:
    agent = Driver(*receipts(500))
    evidence = []
    for actions in ([], receipts(bad=1), receipts(bad=1)):
        w = agent.send(*actions).state.w
        assert w
        evidence.append(round(w.warning.evidence))
    assert evidence == [3, 53, 747]

    (warning,) = warnings(agent.send(*receipts(bad=1)))
    card = agent.card()["w"]
    assert warning.summary == (
        "builder is doing worse than usual: audit fell from 1.00 to 0.00; its W is 0.89"
    )
    assert (warning.from_, warning.to, warning.value) == ("steady", "declining", card["score"])
    assert warning.details["channels"] == [{"channel": "audit", "usual": 1, "recent": 0}]
    assert card["declining"] is True
    assert card["declining_channels"] == warning.details["channels"]

    assert story(agent.send(*receipts(35))) == ["declining"]
    _, steady = warnings(agent.send(*receipts(1)))
    assert (steady.type, steady.resolves) == ("w.steady", warning.id)
    assert steady.summary == "builder is back to its usual level in audit"
    assert agent.card()["w"]["declining"] is False


def test_it_warns_while_gates_pass_and_w_is_high() -> None:
    rng = Random(2)
    agent = Driver(*work(rng, 2000, gate=1), *work(rng, 300, 0.72, gate=1))
    (warning,) = warnings(agent)
    assert warning.value
    assert warning.value > 0.7
    assert not of_type(agent.events, "w.low")
    assert blamed(agent) == {"memory", "audit", "decision"}


def test_it_names_the_one_channel_that_fell() -> None:
    named = []
    for seed in range(20):
        rng = Random(seed)
        agent = Driver(*work(rng, 1000), *work(rng, 300, memory=0.55))
        named.append([each["channel"] for each in warnings(agent)[0].details["channels"]])
    assert named.count(["memory"]) >= 17


def test_a_fall_from_green_to_yellow_warns() -> None:
    assert story(Driver(*tasks("green", 300), *tasks("yellow", 10))) == ["declining"]


def test_a_decision_counts_once_however_it_compounds() -> None:
    assert not warnings(Driver(*[scored("decision", True)] * 500, *[scored("decision", False)] * 2))


@pytest.mark.parametrize("verdict", ["green", "yellow", "reshape", "blocked"])
def test_an_agent_that_never_varies_gathers_no_evidence(verdict: str) -> None:
    settings = replace(DEFAULTS, w_warning_threshold=500)
    assert not warnings(Driver(*tasks(verdict, 5000), settings=settings))


def test_a_lucky_start_is_not_held_against_a_mediocre_agent() -> None:
    assert not warnings(Driver(*receipts(12), *receipts(1, 1) * 500))


def test_a_lasting_improvement_raises_the_bar() -> None:
    agent = Driver(*receipts(3, 2) * 600, *receipts(19, 1) * 15)
    assert not warnings(agent)
    (warning,) = warnings(agent.send(*receipts(2, 1) * 30))
    assert warning.details["channels"][0]["usual"] > 0.9


def test_a_very_slow_slide_does_not_become_the_usual_level() -> None:
    rng = Random(3)
    agent = Driver(*work(rng, 3000))
    for n in range(30):
        agent.send(*work(rng, 100, 0.92 - n / 100))
    assert warnings(agent)[0].details["channels"][0]["usual"] > 0.87


def test_a_lower_level_that_lasts_becomes_the_new_normal() -> None:
    lower = receipts(1, 1) * 250
    agent = declining().send(*lower[:-1])
    assert story(agent) == ["declining"]
    assert story(agent.send(lower[-1])) == ["declining", "new_normal"]
    assert "has not recovered" in warnings(agent)[1].summary
    assert len(story(agent.send(*lower * 4))) == 2
    again = warnings(agent.send(*receipts(bad=30)))[2]
    assert again.details["channels"][0]["usual"] == pytest.approx(0.5, abs=0.02)


def test_a_half_recovery_does_not_end_it() -> None:
    assert story(declining().send(*receipts(bad=50), *receipts(3, 1) * 100)) == ["declining"]


def test_it_lasts_until_every_channel_is_back() -> None:
    agent = Driver(*tasks("green", 300), *receipts(500, 3), *tasks("blocked", 4), *receipts(60))
    assert (story(agent), blamed(agent)) == (["declining"], {"gate"})
    assert story(agent.send(*tasks("green", 60))) == ["declining", "recovered"]


@pytest.mark.parametrize("drop", [0.05, 0.1, 0.2])
def test_it_does_not_flap_after_a_lasting_drop(drop: float) -> None:
    counts = []
    for seed in range(8):
        rng = Random(seed)
        agent = Driver(*work(rng, 1500), *work(rng, 2500, 0.92 - drop))
        counts.append(story(agent).count("declining"))
    assert max(counts) <= 2
    assert fmean(counts) <= 1.5


def test_it_ends_when_w_lapses() -> None:
    agent = declining().wait_until(T0 + 30 * DAY_MS - 1)
    assert story(agent) == ["declining"]
    warning, steady = warnings(agent.wait_until(T0 + 30 * DAY_MS))
    assert (steady.time, steady.resolves, steady.value) == (T0 + 30 * DAY_MS, warning.id, None)
    assert steady.details["reason"] == "lapsed"


def test_it_ends_when_the_agent_retires() -> None:
    assert story(declining().send(act("status", state="retired"))) == ["declining", "retired"]


@pytest.mark.parametrize(("days", "expected"), [(29, ["declining"]), (30, [])])
def test_an_emptied_channel_forgets_its_past(days: int, expected: list[str]) -> None:
    agent = Driver(*receipts(500), *tasks("green", 1, T0 + 20 * DAY_MS))
    assert story(agent.send(*receipts(bad=20, time=T0 + days * DAY_MS))) == expected


def test_it_ends_when_the_channel_at_fault_is_emptied() -> None:
    agent = declining().send(*tasks("green", 1, T0 + 20 * DAY_MS))
    assert story(agent.send(*tasks("green", 1, T0 + 30 * DAY_MS))) == ["declining", "lapsed"]


def test_its_state_is_small_and_survives_storage() -> None:
    rng = Random(4)
    actions = [a for rate in (1, 0, 1, 0.5, 0.95, 0.2) for a in work(rng, 700, rate)]
    kept, stored = Driver(*actions), Driver()
    for action in actions:
        stored.state = msgpack.decode(msgpack.encode(stored.send(action).state), type=AgentState)
        assert stored.state.w
        assert len(msgpack.encode(stored.state.w.warning)) < 1000
        assert math.isfinite(stored.state.w.warning.evidence)
    assert story(kept).count("declining") >= 3
    assert (stored.events, stored.state) == (kept.events, kept.state)


@pytest.mark.parametrize("population", STEADY_POPULATIONS)
def test_the_threshold_bounds_false_alarms_from_the_first_action(population: str) -> None:
    """At a low threshold, where a quick sample holds enough false alarms to count."""
    rng, draw = Random(5), STEADY_POPULATIONS[population]
    settings = replace(DEFAULTS, w_warning_threshold=500)
    detectors = [Fleetpulse(settings) for _ in range(100)]
    alarms = sum(each.alarms(*draw(rng)) for each in detectors for _ in range(500))
    assert alarms <= 100


def test_it_is_as_quick_as_the_docs_say() -> None:
    outcome = run(lambda _: Fleetpulse(), draw_fleet("test", 25), SHAPES)
    assert outcome.mean_delay < 115
    assert outcome.rate <= 1e-4


def until_it_warns(agent: Driver) -> int:
    """How many faulty receipts in a row it takes."""
    before = story(agent).count("declining")
    return next(
        n for n in range(1, 200) if story(agent.send(*receipts(bad=1))).count("declining") > before
    )


@pytest.mark.parametrize(
    ("faults", "most"),
    [
        (bursts.markov(0.03, 0.3), 12),
        (bursts.markov(0.1, 0.5), 8),
        (bursts.patchy(0.03, 0.03), 20),
    ],
)
def test_bursts_that_are_usual_seldom_warn(faults: bursts.Faults, most: int) -> None:
    """Taken as independent, these would raise about 70, 190 and 30 false alarms."""
    assert bursts.run(faults, Random(6), 10_000, 60_000).false_alarms <= most


def test_conversations_are_drawn_whole() -> None:
    calls = [Call("Bash", failed, "") for failed in [False] * 60 + [True] * 3]
    faults = bursts.whole([calls])(Random(7))
    assert [next(faults) for _ in range(126)] == [call.failed for call in calls] * 2


@pytest.mark.parametrize(("again", "most"), [(0.03, 5), (0.6, 30), (0.9, 40)])
def test_a_channel_that_breaks_warns_however_bursty_it_was(again: float, most: int) -> None:
    outcome = bursts.run(bursts.markov(0.03, again), Random(8), 3000, 24_000, [1.0])
    assert max(outcome.delays["1.0"]) <= most


def test_runs_of_faults_do_not_excuse_scattered_ones() -> None:
    outcome = bursts.run(bursts.markov(0.03, 0.6), Random(9), 3000, 24_000, [0.3])
    assert outcome.delay("0.3")[0] < 50


def test_faults_that_a_retry_always_mends_are_no_burst() -> None:
    assert until_it_warns(Driver(*receipts(1, 1) * 1000)) <= 22


def test_a_decline_does_not_teach_its_own_excuse() -> None:
    outcome = bursts.run(bursts.markov(0.05, 0.05), Random(10), 150, 6000, [0.35])
    assert max(outcome.delays["0.35"]) < 100


def test_outages_that_recur_still_warn_and_are_forgotten() -> None:
    agent = Driver()
    delays = [until_it_warns(agent.send(*receipts(sound))) for sound in [500] * 5 + [15_000]]
    assert delays[:2] == [3, 9]
    assert max(delays) <= 27
    assert delays[-1] == 3


def test_bursts_in_one_channel_excuse_none_in_another() -> None:
    agent = Driver(*receipts(500), *[*tasks("green", 50), *tasks("blocked", 3)] * 30)
    assert until_it_warns(agent.send(*tasks("green", 100))) == 3


def test_state_stored_without_bursts_carries_on() -> None:
    agent = Driver(*receipts(500))
    assert agent.state.w
    stored = msgpack.decode(msgpack.encode(agent.state.w.warning))
    del stored["baselines"]["audit"][4:]
    agent.state.w.warning = msgpack.decode(msgpack.encode(stored), type=EarlyWarning)
    assert until_it_warns(agent) == 3
