"""The detectors' promises, on seeded streams. `python -m benchmarks.incidents` measures them."""

import doctest
from collections.abc import Iterable
from itertools import chain, islice
from math import exp, isfinite, log
from random import Random
from statistics import fmean
from types import ModuleType

import pytest
from msgspec import msgpack

from benchmarks.incidents.sources import (
    TOKEN_SHAPES,
    bursty,
    calls,
    failing,
    log_normal,
    simulated_conversations,
    times,
    two_kinds,
)
from benchmarks.incidents.trials import (
    Change,
    aftermath,
    by_tool,
    delays,
    false_alarms,
    lasting,
    lives,
)
from benchmarks.incidents.watchers import Build, Crashes, Tokens, Tools, Watcher
from fleetpulse.schemas.settings.detectors import DetectorSettings
from fleetpulse.scorers.incidents.detectors import crashes, tokens, tools
from fleetpulse.scorers.incidents.detectors.crashes import CrashDetector
from fleetpulse.scorers.incidents.detectors.outcomes import Outcomes
from fleetpulse.scorers.incidents.detectors.tokens import TokenDetector

SETTINGS = DetectorSettings()
SHELL = bursty(0.06, 0.25)
SEED = "test"


def openings(watcher: Watcher, values: Iterable[int]) -> list[int]:
    """Which of the values raise an alarm, counted from 1."""
    return [number for number, value in enumerate(values, 1) if watcher.opens(value)]


@pytest.mark.parametrize("module", [crashes, tools, tokens])
def test_the_examples_run(module: ModuleType) -> None:
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize("build", [Crashes, Tools, Tokens])
def test_nothing_is_known_at_first(build: type[Crashes | Tools | Tokens]) -> None:
    detector = build()
    assert (detector.alarmed, detector.usual, detector.recent) == (False, None, None)


def test_outcomes_agree_with_a_list_after_every_update() -> None:
    outcomes, seen = Outcomes(), list[int]()
    for failed in islice(failing(0.2)(Random(SEED)), 900):
        outcomes.add(bool(failed))
        seen.append(failed)
        assert outcomes.totals() == (sum(seen), len(seen))
        assert outcomes.latest(outcomes.size) == sum(seen[-outcomes.size :])
        assert outcomes.size >= min(len(seen), 50)


# Crashes


@pytest.mark.parametrize("history", [10, 20, 50, 300])
@pytest.mark.parametrize(("ratio", "share"), [(0, 1), (0.02, 0.95), (0.05, 0.85)])
def test_the_fifth_crash_in_a_row_is_told(ratio: float, share: float, history: int) -> None:
    change = Change(failing(ratio), history, failing(1))
    assert delays(Crashes, change, 100, SEED).within(5) >= share


def test_a_new_agent_that_only_crashes_is_told_once() -> None:
    detector = Crashes()
    assert openings(detector, [1] * 2000) == [5]
    assert (detector.alarmed, detector.usual, detector.recent) == (True, None, 1)


def test_three_crashes_are_no_incident() -> None:
    assert not openings(Crashes(), [0] * 2000 + [1] * 3 + [0] * 100)


def test_a_rise_from_2_to_30_percent_is_told_in_time() -> None:
    assert delays(Crashes, Change(failing(0.02), 500, failing(0.3)), 300, SEED).mean < 17


def test_the_crashes_stay_out_of_the_baseline() -> None:
    detector = Crashes()
    openings(detector, ([1] + [0] * 49) * 4 + [1] * 200)
    assert (detector.usual, detector.recent, detector.stretch) == (0.02, 1, 4)


def test_earlier_totals_are_a_baseline() -> None:
    assert openings(Crashes.after(1000, 10), [1] * 5) == [4]
    assert not openings(Crashes.after(1000, 200), [1] * 5)
    assert CrashDetector.after(0, 0) == CrashDetector()
    assert CrashDetector.after(10**400, 10**399).usual == pytest.approx(0.1)
    assert CrashDetector.after(10, 20).usual == 1


def test_a_bad_past_is_forgotten_once_it_is_put_right() -> None:
    detector = Crashes.after(1000, 300)
    assert not openings(detector, [0] * 200)
    assert openings(detector, [1] * 5)


@pytest.mark.parametrize("life", [100, 1000])
def test_steady_agents_are_quiet(life: int) -> None:
    fleets = (lives(log_normal(each), life, 20_000, f"{SEED} {each}") for each in (0.5, 0.8, 1))
    spread = false_alarms(Tokens, chain.from_iterable(fleets))
    for ratio in (0, 0.02, 0.05, 0.1, 0.2):
        crashing = false_alarms(Crashes, lives(failing(ratio), life, 60_000, SEED))
        assert crashing.in_10k + spread.in_10k <= 1, ratio


# Tools


@pytest.mark.parametrize("history", [0, 30, 500])
def test_a_bursty_tool_that_fails_70_percent_is_told_in_time(history: int) -> None:
    limit = 12.5 if history else 15
    assert delays(Tools, Change(SHELL, history, failing(0.7)), 200, SEED).mean < limit


@pytest.mark.parametrize("history", [0, 10, 1000])
def test_a_tool_that_is_down_is_told_by_its_eighth_call(history: int) -> None:
    assert delays(Tools, Change(SHELL, history, failing(1)), 30, SEED).within(8) == 1


def test_a_burst_is_no_incident_even_for_a_perfect_tool() -> None:
    assert not openings(Tools(), [0] * 2000 + [1] * 7 + [0] * 100)


@pytest.mark.parametrize(("agents", "life"), [(1, 50_000), (4, 50_000), (1, 500)])
def test_bursty_conversations_are_quiet(agents: int, life: int) -> None:
    rng = Random(SEED)
    stream = calls(simulated_conversations(rng, 300), rng, agents)
    steady = [each for _ in range(100_000 // life) for each in by_tool(islice(stream, life))]
    assert false_alarms(Tools, steady).in_10k <= 1


# Tokens


@pytest.mark.parametrize(
    ("shape", "limit"),
    [
        ("Constant", 3),
        ("Log-normal, σ 0.3", 4),
        ("Log-normal, σ 0.6", 7.5),
        ("Two kinds: 30% are 10× the rest", 7),
        ("Heavy tail: Pareto 1.5", 10),
    ],
)
def test_tripled_tokens_are_told_in_time(shape: str, limit: float) -> None:
    source = TOKEN_SHAPES[shape]
    assert delays(Tokens, Change(source, 200, times(3, source)), 40, SEED).mean <= limit


def test_two_kinds_of_task_are_quiet() -> None:
    assert false_alarms(Tokens, lives(two_kinds(0.3, 10), 200, 20_000, SEED)).in_10k <= 1


@pytest.mark.parametrize("later", [[2**63], [10**6] * 2, [1100] * 300, [1200] * 300, [10] * 300])
def test_huge_runs_small_rises_and_falls_are_no_incident(later: list[int]) -> None:
    assert not openings(Tokens(), [1000] * 100 + later)


def test_a_huge_run_neither_moves_the_baseline_nor_hides_a_rise() -> None:
    for risen in (3000, 10**6):
        detector = Tokens()
        assert not openings(detector, [1000] * 50 + [2**63] + [1000] * 50)
        assert detector.usual == pytest.approx(1000, rel=0.02)
        assert openings(detector, [risen] * 5)


def test_the_usual_tokens_are_their_geometric_mean() -> None:
    detector, runs = Tokens(), list(islice(log_normal(0.5)(Random(SEED)), 200))
    openings(detector, runs)
    assert detector.usual == pytest.approx(exp(fmean(map(log, runs))), rel=0.02)


def test_higher_tokens_become_the_new_normal_and_can_rise_again() -> None:
    detector = Tokens()
    assert openings(detector, [1000] * 200 + [3000] * 199) == [203]
    assert (detector.usual, detector.recent) == pytest.approx((1000, 3000), rel=0.001)
    assert detector.update(3000, SETTINGS)
    assert (detector.alarmed, detector.ending) == (False, "new_normal")
    assert detector.usual == pytest.approx(3000, rel=0.01)
    assert openings(detector, [9000] * 10) == [3]


def test_the_least_rise_is_a_setting() -> None:
    detector, settings = TokenDetector(), DetectorSettings(tokens_min_rise=5)
    assert not any(detector.update(each, settings) for each in [1000] * 100 + [3000] * 20)


# Endings


@pytest.mark.parametrize(
    ("build", "change", "closing", "opening"),
    [
        (Crashes, Change(failing(0.02), 300, failing(1)), 20, 5),
        (Tools, Change(SHELL, 300, failing(1)), 22, 8),
        (Tokens, Change(log_normal(0.5), 100, times(3, log_normal(0.5))), 15, 7),
    ],
)
def test_a_recovery_is_prompt_and_so_is_the_next_incident(
    build: Build, change: Change, closing: int, opening: int
) -> None:
    closings, seconds = aftermath(build, change, 50, 30, SEED)
    assert closings.mean <= closing
    assert seconds.mean <= opening


@pytest.mark.parametrize("build", [Crashes, Tools])
@pytest.mark.parametrize(("ratio", "still_open"), [(0.3, 0), (0.5, 1), (0.7, 1)])
def test_a_lasting_failure_is_told_once_and_only_a_moderate_one_settles(
    build: Build, ratio: float, still_open: float
) -> None:
    twice, still = lasting(build, Change(failing(0.02), 300, failing(ratio)), 1200, 25, SEED)
    assert twice <= 0.04
    assert still == pytest.approx(still_open, abs=0.05)


def test_a_new_normal_is_the_baseline() -> None:
    detector = Crashes()
    assert len(openings(detector, [0] * 300 + [1, 0, 0, 0] * 100)) == 1
    assert (detector.alarmed, detector.ending) == (False, "new_normal")
    assert detector.usual == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("build", [Crashes, Tools])
def test_a_slow_creep_to_a_half_is_not_taken_for_normal(build: Build) -> None:
    rng, detector = Random(SEED), build()
    openings(detector, (rng.random() < min(number / 10_000, 0.6) for number in range(8000)))
    assert detector.alarmed


# State


def wild(build: Build, rng: Random) -> list[int]:
    """Spells of every sort, so that alarms open and close in both ways."""
    if build is Tokens:
        sizes = [1000, 5000, 1000, 2**63, 1, 2**40, 1]
        spells = [[size] * rng.choice((70, 250)) for size in sizes]
        spells.append([rng.getrandbits(rng.randint(1, 63)) + 1 for _ in range(500)])
        return [each for spell in spells for each in spell]
    return [rng.random() < ratio for ratio in (0, 1, 0, 0.3, 0.3, 0, 0.6, 0.1) for _ in range(400)]


@pytest.mark.parametrize("build", [Crashes, Tools, Tokens])
def test_state_is_small_and_finite_and_survives_msgpack_at_every_step(
    build: type[Crashes | Tools | Tokens],
) -> None:
    kept, stored, endings = build(), msgpack.encode(build()), set()
    for value in wild(build, Random(SEED)):
        was, restored = kept.alarmed, msgpack.decode(stored, type=build)
        assert restored.opens(value) == kept.opens(value)
        stored = msgpack.encode(restored)
        assert restored == kept
        assert len(stored) < 400
        assert all(isfinite(each) for each in (kept.usual or 0, kept.recent or 0))
        if was and not kept.alarmed:
            endings.add(kept.ending)
    assert endings == {"recovered", "new_normal"}
