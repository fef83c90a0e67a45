"""Run a detector on a fleet: its false alarms while steady, and its delay after a change."""

import pickle
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean, stdev

from benchmarks.early_warning.agents import Agent, Value
from benchmarks.early_warning.detector import Detector

STEADY_ACTIONS = 5000
CHANGES_AT = (2000, 3000, 4000, 5000)
MAX_DELAY = 1000
"""A change that is missed counts as this delay, which flatters a slow detector."""
_QUIET_ACTIONS = 500
"""No change is tried so soon after a false alarm, while a detector is still starting over."""

Fleet = Sequence[tuple[Agent, list[Value]]]


@dataclass
class Outcome:
    actions: int = 0
    false_alarms: int = 0
    delays: dict[str, list[float]] = field(default_factory=dict)
    """By shape, each agent's mean: its trials share a past, so only agents are independent."""

    @property
    def rate(self) -> float:
        return self.false_alarms / self.actions

    @property
    def mean_delay(self) -> float:
        return fmean(map(fmean, self.delays.values()))

    def delay(self, shape: str) -> tuple[float, float]:
        """The mean, and its standard error."""
        delays = self.delays[shape]
        return fmean(delays), stdev(delays) / sqrt(len(delays))


def draw_fleet(seed: str, size: int) -> Fleet:
    agents = (Agent.draw(f"{seed} {n}") for n in range(size))
    return [(agent, agent.steady(STEADY_ACTIONS)) for agent in agents]


def run(build: Callable[[Agent], Detector], fleet: Fleet, shapes: Sequence[str] = ()) -> Outcome:
    """Each agent stays steady. At `CHANGES_AT`, copies of its detector meet each change."""
    outcome = Outcome(delays={shape: [] for shape in shapes})
    for agent, values in fleet:
        detector, start = build(agent), 0
        pasts = []
        for end in CHANGES_AT:
            alarms = [n for n in range(start, end) if detector.alarms(*values[n])]
            outcome.false_alarms += len(alarms)
            if shapes and not (alarms and end - alarms[-1] <= _QUIET_ACTIONS):
                pasts.append((end, pickle.dumps(detector)))
            start = end
        outcome.actions += start
        for shape in shapes if pasts else ():
            delays = (
                _delay(pickle.loads(past), agent.worsening(shape, at, MAX_DELAY))
                for at, past in pasts
            )
            outcome.delays[shape].append(fmean(delays))
    return outcome


def _delay(detector: Detector, values: Iterable[Value]) -> int:
    return next((n for n, value in enumerate(values, 1) if detector.alarms(*value)), MAX_DELAY)
