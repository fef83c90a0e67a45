"""How often the trajectory is right, and how often label events flap, on simulated agents.

Run it as `python -m benchmarks.labels`. Everything is seeded.
"""

import argparse
import math
from collections.abc import Callable, Iterable
from itertools import pairwise
from random import Random
from statistics import median

from fleetpulse.schemas.actions import AgentAction, BeliefUpdate, Interaction, Prediction, Replay
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.agent import AgentState, step
from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.mismatch import mismatch_of
from fleetpulse.scorers.mismatch.trajectory import Trajectory

SETTINGS = ScoringSettings()
WINDOW = SETTINGS.mismatch_window
LIFETIME = 10_000
LABEL_EVENTS = ("swarm.regime", "mismatch.trajectory", "gain.calibration")

Noise = Callable[[Random, float], float]
"""Draws an error at a scale, which is 1 or 3 in a step."""
Behaviour = Callable[[Random, int], AgentAction]
"""Draws an agent's i-th action."""

NOISES: dict[str, Noise] = {
    "normal": lambda rng, scale: rng.gauss(0, scale),
    "Cauchy": lambda rng, scale: scale * math.tan(math.pi * rng.random()),
    **{
        f"0/1 from {rate}": lambda rng, scale, rate=rate: float(rng.random() < rate * scale)
        for rate in (0.1, 0.15, 0.2, 0.3)
    },
}
SHAPES: dict[str, tuple[Callable[[int], float], str]] = {
    "steady": (lambda i: 1, "stable"),
    "triples": (lambda i: 1 if i < WINDOW // 2 else 3, "drifting"),
    "falls to a third": (lambda i: 3 if i < WINDOW // 2 else 1, "developing"),
    "triples gradually": (lambda i: 1 + 2 * i / WINDOW, "drifting"),
}


def share_right(noise: str, shape: str, runs: int) -> float:
    """Each run has its own unit, from 1e-9 to 1e9, and an offset of up to a million units."""
    rng, (scale, truth), right = Random(f"{noise} {shape}"), SHAPES[shape], 0
    for _ in range(runs):
        unit = 10 ** rng.uniform(-9, 9)
        offset = unit * rng.uniform(-1e6, 1e6)
        errors = (unit * NOISES[noise](rng, scale(i)) for i in range(WINDOW))
        mismatches = [mismatch_of(offset, offset + error) for error in errors]
        right += Trajectory.of(mismatches, SETTINGS).label == truth
    return right / runs


def interacts(accepted_p: float, rejected_p: float, per_day: int) -> Behaviour:
    def draw(rng: Random, i: int) -> AgentAction:
        accepted = rng.random() < 0.7
        mean = accepted_p if accepted else rejected_p
        p = rng.betavariate(4 * mean, 4 * (1 - mean))
        return Interaction(time=i * DAY_MS // per_day, agent="a", p=p, accepted=accepted)

    return draw


def wavers(rate: float, per_day: int) -> Behaviour:
    """Answers each decision twice, the second time wrongly at `rate`."""
    healthy = interacts(0.9, 0.2, per_day)

    def draw(rng: Random, i: int) -> AgentAction:
        if i % 3 == 0:
            return healthy(rng, i)
        answer = "no" if i % 3 == 2 and rng.random() < rate else "yes"
        time = i * DAY_MS // per_day
        return Replay(
            time=time, agent="a", decision_id=str(i // 3), decision=answer, expected="yes"
        )

    return draw


def predicts(noise: str, scale: float = 1, growth: float = 1) -> Behaviour:
    """Its errors grow by the factor `growth` every hundred predictions."""

    def draw(rng: Random, i: int) -> AgentAction:
        error = NOISES[noise](rng, scale * growth ** (i / 100))
        return Prediction(time=i, agent="a", predicted=0, observed=error)

    return draw


def updates(bias: float, spread: float) -> Behaviour:
    return lambda rng, i: BeliefUpdate(
        time=i,
        agent="a",
        prior=0,
        observation=1,
        posterior=rng.gauss(0.5 + bias, spread),
        model_uncertainty=1,
        observation_uncertainty=1,
    )


SITTERS: dict[str, Behaviour] = {
    "toxicity 0.3, 5 a day": interacts(0.7, 0.2, 5),
    "toxicity 0.3, 100 a day": interacts(0.7, 0.2, 100),
    "gap 0, 5 a day": interacts(0.85, 0.85, 5),
    "gap 0 and toxicity 0.3, 20 a day": interacts(0.7, 0.7, 20),
    "incoherence 0.3, 15 a day": wavers(0.3, 15),
    "incoherence 0.3, 100 a day": wavers(0.3, 100),
    "gain bias 0.15 ± 0.1": updates(0.15, 0.1),
    "gain bias -0.15 ± 0.5": updates(-0.15, 0.5),
    "steady mismatch": predicts("normal"),
    "mismatch z near 1.3": predicts("normal", growth=1.18),
    "mismatch z near 1.9": predicts("normal", growth=1.28),
    "mismatch z near 2.7": predicts("normal", growth=1.42),
    "mismatch z near 4.25": predicts("normal", growth=1.78),
}
CHANGES: dict[str, tuple[Behaviour, Behaviour]] = {
    "toxicity 0.15 to 0.5, 20 a day": (interacts(0.85, 0.2, 20), interacts(0.5, 0.2, 20)),
    "incoherence 0.05 to 0.8, 30 a day": (wavers(0.05, 30), wavers(0.8, 30)),
    "gain bias 0 to 0.35 ± 0.15": (updates(0, 0.15), updates(0.35, 0.15)),
    "normal mismatch triples": (predicts("normal"), predicts("normal", 3)),
    "Cauchy mismatch triples": (predicts("Cauchy"), predicts("Cauchy", 3)),
    "0/1 mismatch 0.2 to 0.6": (predicts("0/1 from 0.2"), predicts("0/1 from 0.2", 3)),
}


def label_events(transitions: Iterable[Transition]) -> list[Transition]:
    return [each for each in transitions if each.type in LABEL_EVENTS]


def flaps(sitter: str, seed: int) -> int:
    """The label events of one agent in its lifetime."""
    rng, state = Random(f"{sitter} {seed}"), AgentState(tenant="t", agent="a")
    actions = (SITTERS[sitter](rng, i) for i in range(LIFETIME))
    return len(label_events(event for each in actions for event in step(state, each, SETTINGS)))


def tenant_flaps(seed: int) -> int:
    """Those of a tenant of ten agents that sits on two thresholds, judged after every action."""
    rng, fleet, behaviour = Random(seed), Fleet(SETTINGS), interacts(0.7, 0.7, 100)
    for i in range(LIFETIME):
        action = behaviour(rng, i)
        action.agent = f"a{i % 10}"
        fleet.apply(action)
    return sum(event.agent is None for event in label_events(fleet.transitions))


def delays(change: str, seed: int) -> list[int]:
    """The actions from a change to its first event, and from there to each later one."""
    rng, state = Random(f"{change} {seed}"), AgentState(tenant="t", agent="a")
    (before, after), start, marks = CHANGES[change], 400, []
    for i in range(start + 1000):
        events = step(state, (before if i < start else after)(rng, i), SETTINGS)
        if i >= start and label_events(events):
            marks.append(i + 1)
    return [later - earlier for earlier, later in pairwise([start, *marks])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3000, help="windows for each label figure")
    parser.add_argument("--agents", type=int, default=30, help="agents for each event figure")
    options = parser.parse_args()
    seeds = range(options.agents)

    print("Right label:", *SHAPES, sep=" | ")
    for noise in NOISES:
        print(noise, *(f"{share_right(noise, s, options.runs):.2%}" for s in SHAPES), sep=" | ")
    print(f"\nEvents in {LIFETIME:,} actions: | mean | most")
    for sitter in SITTERS:
        counts = [flaps(sitter, seed) for seed in seeds]
        print(f"{sitter} | {sum(counts) / len(counts):.2f} | {max(counts)}")
    counts = [tenant_flaps(seed) for seed in seeds[:3]]
    print(f"tenant, gap 0 and toxicity 0.3 | {sum(counts) / len(counts):.2f} | {max(counts)}")
    print("\nAfter a change: | fired | median actions to the event | to a second event")
    for change in CHANGES:
        fired = [found for seed in seeds if (found := delays(change, seed))]
        medians = ([each[n] for each in fired if len(each) > n] for n in (0, 1))
        shown = (f"{median(each):g}" if each else "none" for each in medians)
        print(change, f"{len(fired)} of {len(seeds)}", *shown, sep=" | ")


if __name__ == "__main__":
    main()
