"""The detectors to compare with. Each has one knob, `strictness`, scaled so that one more unit
makes false alarms about e times rarer; tuning finds its exact value."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, log

from river import drift

from benchmarks.early_warning.agents import Agent
from benchmarks.early_warning.detector import Detector
from fleetpulse.scorers.wscore.channels import CHANNELS

_VARIANCE = 0.115  # of a channel that is good 87% of the time


@dataclass(frozen=True)
class Candidate:
    """A peer with every parameter chosen but its strictness."""

    label: str
    build: Callable[[Agent, float], Detector]


class PageHinkley:
    def __init__(self, delta: float, alpha: float, strictness: float) -> None:
        threshold = strictness * _VARIANCE / (1.5 * delta)
        self._test = drift.PageHinkley(delta=delta, alpha=alpha, threshold=threshold, mode="down")

    def alarms(self, channel: str, x: float) -> bool:
        self._test.update(x)
        return bool(self._test.drift_detected)


class Adwin:
    def __init__(self, clock: int, strictness: float) -> None:
        self._test = drift.ADWIN(delta=exp(min(1, 3 - 0.7 * strictness)), clock=clock)

    def alarms(self, channel: str, x: float) -> bool:
        """ADWIN finds rises too. They are not counted against it."""
        before = self._test.estimation
        self._test.update(x)
        return bool(self._test.drift_detected and self._test.estimation < before)


class PerChannel:
    def __init__(self, build: Callable[[], Detector]) -> None:
        self._tests = {name: build() for name in CHANNELS}

    def alarms(self, channel: str, x: float) -> bool:
        return self._tests[channel].alarms(channel, x)


class Oracle:
    """A CUSUM that is told the agent's true rates, which channels will fall, and how far."""

    def __init__(self, agent: Agent, drops: dict[str, float], strictness: float) -> None:
        self._threshold, self._sum = strictness, 0.0
        self._steps = dict.fromkeys(CHANNELS, (0.0, 0.0))
        for name, drop in drops.items():
            rate = agent.rates[name]
            self._steps[name] = log(1 + drop / (1 - rate)), log(1 - drop / rate)

    def alarms(self, channel: str, x: float) -> bool:
        self._sum = max(0.0, self._sum + self._steps[channel][int(x)])
        if self._sum < self._threshold:
            return False
        self._sum = 0.0
        return True


def page_hinkley(delta: float, alpha: float = 1) -> Candidate:
    return Candidate(f"delta {delta}, alpha {alpha}", lambda _, s: PageHinkley(delta, alpha, s))


def page_hinkley_per_channel(delta: float) -> Candidate:
    return Candidate(f"delta {delta}", lambda _, s: PerChannel(lambda: PageHinkley(delta, 1, s)))


def adwin(clock: int) -> Candidate:
    return Candidate(f"clock {clock}", lambda _, s: Adwin(clock, s))


def adwin_per_channel(clock: int) -> Candidate:
    return Candidate(
        f"clock {clock}, per channel", lambda _, s: PerChannel(lambda: Adwin(clock, s))
    )


def oracles(shape: str) -> list[Candidate]:
    """A slide is best caught by testing for part of its final drop, so that part is tuned."""

    def oracle(part: float) -> Candidate:
        def build(agent: Agent, strictness: float) -> Detector:
            drops = {name: part * drop for name, drop in agent.drops(shape).items()}
            return Oracle(agent, drops, strictness)

        return Candidate(f"{part:.0%} of the drop", build)

    return [oracle(part) for part in ((0.3, 0.45, 0.6) if shape == "slow slide" else (1,))]


PEERS = {
    "Page-Hinkley": [*map(page_hinkley, (0.015, 0.03, 0.05)), page_hinkley(0.03, 0.9999)],
    "Page-Hinkley per channel": [*map(page_hinkley_per_channel, (0.09, 0.14, 0.2))],
    "ADWIN": [adwin(8), adwin_per_channel(4), adwin_per_channel(1)],
}
