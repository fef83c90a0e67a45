"""Endless steady streams to feed a detector: 0 or 1 for outcomes, or a run's tokens."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import exp, sqrt
from random import Random

from benchmarks.conversations import Call

Source = Callable[[Random], Iterator[int]]
Conversations = Sequence[Sequence[Call]]


def failing(ratio: float) -> Source:
    return lambda rng: (rng.random() < ratio for _ in count())


def bursty(ratio: float, again: float) -> Source:
    """Failures at `ratio` overall, but one follows another with the chance `again`."""

    def outcomes(rng: Random) -> Iterator[int]:
        failed, first = False, ratio * (1 - again) / (1 - ratio)
        while True:
            failed = rng.random() < (again if failed else first)
            yield failed

    return outcomes


def tokens(draw: Callable[[Random], float]) -> Source:
    """An agent of a random size, whose runs vary by the factor `draw`."""

    def runs(rng: Random) -> Iterator[int]:
        size = rng.uniform(2000, 20_000)
        while True:
            yield max(1, round(size * draw(rng)))

    return runs


def log_normal(sigma: float) -> Source:
    return tokens(lambda rng: exp(rng.gauss(0, sigma)))


def two_kinds(share: float, factor: float) -> Source:
    return tokens(lambda rng: exp(rng.gauss(0, 0.3)) * (factor if rng.random() < share else 1))


def times(factor: float, source: Source) -> Source:
    """With the same seed, this is the same agent."""
    return lambda rng: (round(factor * each) for each in source(rng))


def _student(rng: Random) -> float:
    return exp(min(0.5 * rng.gauss() / sqrt(rng.gammavariate(1.5, 2) / 3), 30))


def _strays(rng: Random) -> float:
    return exp(rng.gauss(0, 0.5)) * (rng.uniform(5, 200) if rng.random() < 0.02 else 1)


TOKEN_SHAPES = {
    "Constant": tokens(lambda _: 1),
    "Log-normal, σ 0.3": log_normal(0.3),
    "Log-normal, σ 0.5": log_normal(0.5),
    "Log-normal, σ 0.6": log_normal(0.6),
    "Log-normal, σ 0.8": log_normal(0.8),
    "Log-normal, σ 1": log_normal(1),
    "Two kinds: 30% are 10× the rest": two_kinds(0.3, 10),
    "Two kinds: 10% are 3× the rest": two_kinds(0.1, 3),
    "Heavy tails: log-t, 3 degrees": tokens(_student),
    "Heavy tail: Pareto 1.5": tokens(lambda rng: rng.paretovariate(1.5)),
    "Strays: 2% are 5 to 200× the rest": tokens(_strays),
}


def calls(conversations: Conversations, rng: Random, agents: int = 1) -> Iterator[Call]:
    """Whole conversations drawn at random, by so many agents at once."""
    under_way: list[Iterator[Call]] = [iter(()) for _ in range(agents)]
    while True:
        agent = rng.randrange(agents)
        if call := next(under_way[agent], None):
            yield call
        else:
            under_way[agent] = iter(rng.choice(conversations))


def tool(name: str, conversations: Conversations) -> Source:
    outcomes = [[call.failed for call in each if call.tool == name] for each in conversations]
    if not any(outcomes):
        raise ValueError(f"None of these conversations calls {name}")
    return lambda rng: (failed for _ in count() for failed in rng.choice(outcomes))


def simulated_conversations(rng: Random, number: int) -> list[list[Call]]:
    """A stand-in for real ones: a shell that fails often, and two tools that seldom do."""
    tools = {"Bash": bursty(0.06, 0.25), "Read": bursty(0.02, 0.2), "Edit": bursty(0.02, 0.2)}
    conversations = []
    for _ in range(number):
        outcomes = {name: source(rng) for name, source in tools.items()}
        names = rng.choices(list(tools), (4, 3, 3), k=rng.randint(5, 160))
        conversations.append(
            [Call(name, bool(next(outcomes[name])), f"{rng.getrandbits(32):x}") for name in names]
        )
    return conversations
