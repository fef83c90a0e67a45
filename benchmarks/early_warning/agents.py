"""Simulated agents: streams of (channel, value) that are steady, or that get worse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from fleetpulse.scorers.wscore.channels import CHANNELS

Value = tuple[str, float]
Rates = dict[str, float]

SHAPES = ("all but the gate", "one channel", "slow slide")
SLIDE_ACTIONS = 300


@dataclass(frozen=True)
class Agent:
    seed: str
    rates: Rates
    """How often each channel is good."""
    victim: str
    """The channel that fails, when only one does."""

    @classmethod
    def draw(cls, seed: str) -> "Agent":
        rng = Random(seed)
        return cls(seed, {name: rng.uniform(0.75, 0.98) for name in CHANNELS}, rng.choice(CHANNELS))

    def drops(self, shape: str) -> Rates:
        """How far each channel falls in the end."""
        return {
            "all but the gate": {name: 0.2 for name in CHANNELS if name != "gate"},
            "one channel": {self.victim: 0.35},
            "slow slide": dict.fromkeys(CHANNELS, 0.3),
        }[shape]

    def steady(self, actions: int) -> list[Value]:
        chances = {(name, 1.0): rate for name, rate in self.rates.items()}
        chances |= {(name, 0.0): 1 - rate for name, rate in self.rates.items()}
        return Random(f"{self.seed} steady").choices([*chances], [*chances.values()], k=actions)

    def worsening(self, shape: str, trial: int, actions: int) -> Iterator[Value]:
        rng, drops = Random(f"{self.seed} {shape} {trial}"), self.drops(shape)
        for n in range(1, actions + 1):
            name = rng.choice(CHANNELS)
            progress = min(1, n / SLIDE_ACTIONS) if shape == "slow slide" else 1
            yield name, float(rng.random() < self.rates[name] - progress * drops.get(name, 0))


def _coin(rng: Random, rate: float) -> float:
    return float(rng.random() < rate)


def _graded(rng: Random) -> Value:
    draw = rng.random()
    if draw < 0.4:
        return "gate", rng.choice((1, 1, 1, 1, 1, 0.8, 0.7, 0.7, 0.4, 0))
    if draw < 0.7:
        return "memory", rng.choice((1, 1, 1, 1, 5 / 6, 5 / 6, 0.5))
    return "decision", rng.triangular(0, 1, 0.9)


def _uneven(rng: Random) -> Value:
    return "audit" if rng.random() < 0.9 else rng.choice(CHANNELS), _coin(rng, 0.8)


STEADY_POPULATIONS: dict[str, Callable[[Random], Value]] = {
    "Four channels, good 98%": lambda rng: (rng.choice(CHANNELS), _coin(rng, 0.98)),
    "Four channels, good 75%": lambda rng: (rng.choice(CHANNELS), _coin(rng, 0.75)),
    "Four channels, good 50%": lambda rng: (rng.choice(CHANNELS), _coin(rng, 0.5)),
    "Four channels, good 15%": lambda rng: (rng.choice(CHANNELS), _coin(rng, 0.15)),
    "One channel, good 95%": lambda rng: ("audit", _coin(rng, 0.95)),
    "One channel, good 60%": lambda rng: ("audit", _coin(rng, 0.6)),
    "One busy channel and three rare, good 80%": _uneven,
    "Graded and continuous values": _graded,
}
