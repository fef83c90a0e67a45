"""Steady agents whose faults come in bursts, real and simulated, fed to the step as receipts."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from random import Random

from benchmarks.conversations import Call
from benchmarks.early_warning.trials import MAX_DELAY, Outcome
from fleetpulse.schemas.actions import Receipt
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.agent import AgentState, step

Faults = Callable[[Random], Iterator[bool]]
"""Whether each action of an agent fails, without end."""

_SETTINGS = ScoringSettings()
_SOUND = Receipt(time=1, tenant="benchmark", agent="agent")
_FAULTY = Receipt(time=1, tenant="benchmark", agent="agent", faults=["gap"])
_CONVERSATION_ACTIONS = 80


def whole(conversations: Sequence[Sequence[Call]]) -> Faults:
    def faults(rng: Random) -> Iterator[bool]:
        while True:
            yield from (call.failed for call in rng.choice(conversations))

    return faults


def markov(rate: float, again: float) -> Faults:
    """`rate` of all actions fail, and `again` of those that follow a failure."""

    def faults(rng: Random) -> Iterator[bool]:
        failed, first = False, rate * (1 - again) / (1 - rate)
        while True:
            failed = rng.random() < (again if failed else first)
            yield failed

    return faults


def patchy(rate: float, spread: float) -> Faults:
    """Each conversation has a rate of its own, from a gamma with this mean and deviation."""

    def faults(rng: Random) -> Iterator[bool]:
        while True:
            own = rng.gammavariate((rate / spread) ** 2, spread**2 / rate)
            for _ in range(1 + int(rng.expovariate(1 / _CONVERSATION_ACTIONS))):
                yield rng.random() < own

    return faults


SIMULATED = {
    "3% fail, independently": markov(0.03, 0.03),
    "3% fail, 30% after a failure": markov(0.03, 0.3),
    "3% fail, 60% after a failure": markov(0.03, 0.6),
    "10% fail, 50% after a failure": markov(0.1, 0.5),
    "5% fail, 80% after a failure": markov(0.05, 0.8),
    "3% ± 2% fail, by conversation": patchy(0.03, 0.02),
    "3% ± 3% fail, by conversation": patchy(0.03, 0.03),
    "10% ± 5% fail, by conversation": patchy(0.1, 0.05),
}


def real(conversations: Sequence[Sequence[Call]]) -> dict[str, Faults]:
    """The method's constants were chosen on the first, third, fifth... conversation."""
    return {
        "Real conversations": whole(conversations),
        "The half used to choose constants": whole(conversations[::2]),
        "The other half": whole(conversations[1::2]),
        "The same calls, drawn one by one": whole([[c] for calls in conversations for c in calls]),
    }


@dataclass
class Receipts:
    state: AgentState = field(default_factory=lambda: AgentState(tenant="benchmark", agent="agent"))

    @property
    def declining(self) -> bool:
        return bool(self.state.w and self.state.w.warning.decline)

    def alarms(self, failed: bool) -> bool:
        events = step(self.state, _FAULTY if failed else _SOUND, _SETTINGS)
        return any(each.type == "w.declining" for each in events)


def run(
    faults: Faults, rng: Random, life: int, actions: int, extra: Sequence[float] = ()
) -> Outcome:
    """So many actions, by new agents that each live for `life` of them.

    Then copies of each meet a change: a further share of its actions fails, for each of `extra`.
    """
    outcome = Outcome(delays={str(share): [] for share in extra})
    for _ in range(actions // life):
        agent, stream = Receipts(), faults(rng)
        outcome.actions += life
        outcome.false_alarms += sum(map(agent.alarms, islice(stream, life)))
        # Drawn in full, so that the agents to come do not depend on the detector.
        for share in extra:
            worse = [rng.random() < share or failed for failed in islice(stream, MAX_DELAY)]
            if not agent.declining:
                alarms = enumerate(map(deepcopy(agent).alarms, worse), 1)
                delay = next((n for n, alarm in alarms if alarm), MAX_DELAY)
                outcome.delays[str(share)].append(delay)
    return outcome
