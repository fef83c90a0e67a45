"""Give a peer its best parameters at a given rate of false alarms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import log

from benchmarks.early_warning.agents import Agent
from benchmarks.early_warning.detector import Detector
from benchmarks.early_warning.peers import Candidate
from benchmarks.early_warning.trials import Fleet, run


@dataclass(frozen=True)
class Tuned:
    candidate: Candidate
    strictness: float = 6

    @property
    def build(self) -> Callable[[Agent], Detector]:
        return lambda agent: self.candidate.build(agent, self.strictness)

    def nearer(self, rate: float, fleet: Fleet) -> "Tuned":
        """One Newton step towards `rate`. The halves keep a count of zero finite."""
        outcome = run(self.build, fleet)
        excess = (outcome.false_alarms + 0.5) / (rate * outcome.actions + 0.5)
        return replace(self, strictness=self.strictness + log(excess))


def tune(
    candidates: Sequence[Candidate], rate: float, fleet: Fleet, shapes: Sequence[str]
) -> Tuned:
    """Candidates compete on part of the fleet, and the winner is calibrated on all of it."""
    size, entrants = len(fleet), []
    for candidate in candidates:
        tuned = Tuned(candidate)
        for part in (size // 16, size // 8, size // 3):
            tuned = tuned.nearer(rate, fleet[: part + 1])
        entrants.append(tuned)
    best = min(
        entrants, key=lambda each: run(each.build, fleet[: size // 6 + 1], shapes).mean_delay
    )
    return best.nearer(rate, fleet).nearer(rate, fleet)
