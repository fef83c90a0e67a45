"""The demo's actions: a history, and then live ones that cause five incidents."""

from collections.abc import Iterator
from itertools import count, cycle
from random import Random

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.times import HOUR_MS, SECOND_MS
from fleetpulse.schemas.vocabulary import Phase
from fleetpulse.streams.tools.demo.agent import PERSONAS, SimulatedAgent
from fleetpulse.streams.tools.demo.history import TENANT, check, simulate

PAST_DAYS = 110
DECLINER, SILENT, CRASHER, LOOPER = "builder", "crawler", "scribe", "deployer"
HEALTHY = ("reviewer", "planner", "tester", "migrator")
NEW_PHASE: Phase = "production"
SILENCE_SECONDS = 10

_SEED = 1
_GOOD, _BAD = 0.97, 0.05
_ONE_OF_EACH_CHANNEL = ("task", "memory_write", "receipt", "decision")

# Seconds into the present.
_FALLS_SILENT = 4
_BURST = range(1, 13)  # W remembers dozens of actions a channel, so a quick fall takes many
_CRASHES = 6
_LOOP = range(9, 600)
_PHASE_CHANGES = 18


def past(start_ms: int) -> list[Action]:
    """It ends hours before the present, so that the worker takes all of it for an import."""
    return simulate(seed=_SEED, end_ms=start_ms - 2 * HOUR_MS, days=PAST_DAYS, per_day=10)


def present(start_ms: int) -> Iterator[Action]:
    """Actions from `start_ms` on, in time order and without end."""
    rng = Random(_SEED)
    agents = {each.name: SimulatedAgent(TENANT, each.name, each, rng) for each in PERSONAS}
    kinds = cycle(_ONE_OF_EACH_CHANNEL)
    yield agents[SILENT].action("profile", start_ms, silence_seconds=float(SILENCE_SECONDS))
    yield agents[SILENT].action("status", start_ms, state="working")
    yield agents[CRASHER].action("profile", start_ms, every_seconds=60.0)
    loop = agents[LOOPER].new_run()
    for second in count():
        time = start_ms + second * SECOND_MS
        for name in HEALTHY:
            yield agents[name].work(time, _GOOD)
        if second <= _FALLS_SILENT:
            yield agents[SILENT].action("heartbeat", time)
        for _ in range(12 if second in _BURST else 1):
            yield agents[DECLINER].work(time, _BAD, next(kinds))
        if second >= _CRASHES:
            crash = {"outcome": "errored", "error_type": "RateLimitError"}
            yield agents[CRASHER].action("dispatch", time, **crash, **agents[CRASHER].new_run())
        if second in _LOOP:
            call = {"tool": "search", "outcome": "ok", "signature": "5f1c09ab"}
            yield agents[LOOPER].action("tool_call", time, **call, **loop)
        elif second == _LOOP.stop:
            yield agents[LOOPER].action("dispatch", time, outcome="partial", **loop)
        if second == _PHASE_CHANGES:
            yield check(TENANT, time, NEW_PHASE, rng)
