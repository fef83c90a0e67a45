"""No sequence of valid actions outgrows the memory or a record, or stops a partition."""

import json
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from msgspec import inspect
from msgspec.structs import replace

from fleetpulse.schemas.actions import KINDS, BeliefUpdate
from fleetpulse.schemas.coercion import without_none
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS
from tests.schemas.samples import random_actions
from tests.streams.stages.floods import FLOODS, OPEN_P0, TENANT, finding, of_agent
from tests.support.actions import T0
from tests.support.strain import Strained

EDGES = (0, 5e-324, 1e-308, 1e-160, 1e-17, 1 - 2**-53, 1, 2**31 - 1, 2**63 - 1, 2**64, 1e100)


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize("name", FLOODS)
def test_a_flood_stops_growing_under_a_memory_limit(name):
    command = [sys.executable, "-m", "tests.streams.stages.floods", name]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen, flood = json.loads(done.stdout), FLOODS[name]

    # Counters gain a digit, and the page of ids that is filling comes and goes.
    assert seen["stored"][1] - seen["stored"][0] < 1100 * flood.slack
    assert seen["objects"][1] - seen["objects"][0] < 300 * flood.slack
    assert list(seen["counted"]) == ([flood.counted] if flood.counted else [])
    assert all(count >= flood.full // 4 for count in seen["counted"].values())
    assert seen["efs"]["findings"]["p0"]["fail"] == 1 + 2 * flood.full * (name == "p0_findings")


def test_a_p0_that_comes_after_the_cap_is_full_counts_until_it_is_closed():
    driver = Strained(Settings(), T0)
    driver.send([*(finding(n, "p3", "fail") for n in range(1100)), OPEN_P0])
    driver = driver.live_on()
    assert driver.cards()[TENANT]["efs"]["findings"]["p0"]["fail"] == 1
    driver.send([replace(OPEN_P0, status="pass")])
    assert driver.cards()[TENANT]["efs"]["findings"]["p0"]["fail"] == 0


def test_the_dead_letter_of_the_largest_record_fits_in_one():
    driver = Strained(Settings(), T0)
    driver.send_values([b"\xff" * 2**20, b'{"kind": "' + b"\\u0001" * 10_000 + b'"}'])
    assert driver.context.counters.refused == {"too_large": 1, "invalid_value": 1}


def test_the_largest_counts_add_up():
    most = 2**31 - 1
    counts = dict.fromkeys(("errors_found", "errors_corrected", "errors_repeated"), most)
    driver = Strained(Settings(), T0)
    actions = [
        of_agent("retrospective", **counts),
        of_agent("task", verdict="blocked", iterations=most, p0_blocks=most),
        of_agent("dispatch", outcome="clean", duration_ms=2**63 - 1),
        of_agent("interaction", p=1.0, accepted=True, payoff=1e100),
    ]
    driver.send(actions * 2000)
    assert sum(driver.context.counters.actions.values()) == 8000
    assert str(2000 * most) in json.dumps(driver.live_on().cards())


def edges_of(record):
    """For each numeric field, the extreme values that it allows."""
    for field in inspect.type_info(record).fields:
        limits = without_none(field.type)
        if isinstance(limits, inspect.IntType | inspect.FloatType) and field.name != "time":
            kind = int if isinstance(limits, inspect.IntType) else float
            values = {kind(sign * edge) for edge in EDGES for sign in (1, -1)}
            least = 5e-324 if limits.ge is None else limits.ge
            yield field.name, sorted(value for value in values if least <= value <= limits.le)


@pytest.mark.parametrize("seed", range(6))
def test_extreme_numbers_and_times_are_scored(seed):
    rng, driver = Random(seed), Strained(Settings(), T0)
    edges = {record: dict(edges_of(record)) for record in KINDS.values()}
    actions = random_actions(seed, each=120)
    # Each seed has a few values a field, so that windows fill with nothing but extremes.
    few = {r: {name: rng.choices(v, k=1 + seed) for name, v in edges[r].items()} for r in edges}
    rng.shuffle(actions)
    times = [0, 1, DAY_MS, T0 - 10_000 * DAY_MS, T0 - 91 * DAY_MS, T0, T0 + 10 * MINUTE_MS]
    for number, action in enumerate(actions):
        changes = {name: rng.choice(values) for name, values in few[type(action)].items()}
        if type(action) is BeliefUpdate and not changes["observation_uncertainty"]:
            changes["model_uncertainty"] = 5e-324
        if hasattr(action, "agent"):
            changes["agent"] = "builder"
        time = rng.choice(times[: 3 if seed == 1 else None])
        actions[number] = replace(action, id=None, tenant="acme", time=time, **changes)
    for start in range(0, len(actions), 200):
        driver.send(actions[start : start + 200])
        driver.move_to(driver.now + 2 * MINUTE_MS)
        driver.checked_cards()
    assert sum(driver.context.counters.actions.values()) == len(actions)
    driver = driver.live_on()
    driver.move_to(driver.now + 400 * DAY_MS)
    driver.checked_cards()
