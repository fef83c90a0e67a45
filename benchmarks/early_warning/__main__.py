"""`python -m benchmarks.early_warning`: delay at equal rates of false alarms. Needs river."""

import time
from collections.abc import Callable, Sequence
from math import sqrt
from pathlib import Path
from random import Random
from statistics import fmean

import click

from benchmarks.conversations import load
from benchmarks.early_warning import bursts
from benchmarks.early_warning.agents import SHAPES, STEADY_POPULATIONS, Agent, Value
from benchmarks.early_warning.detector import Detector, Fleetpulse
from benchmarks.early_warning.peers import PEERS, oracles
from benchmarks.early_warning.trials import Fleet, Outcome, draw_fleet, run
from benchmarks.early_warning.tuning import tune

_LIVES = (500, 10_000)
_BURSTY_LIVES = (500, 2000, 10_000)
_CHANGES = {"A third more fail": 1 / 3, "All fail": 1.0}


@click.command(context_settings={"show_default": True})
@click.option("--agents", type=click.IntRange(min=50), default=300, help="In each fleet.")
@click.option("--seed", default=1)
@click.option(
    "--conversations",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Real tool calls: on each line, a JSON list of [tool, failed, signature].",
)
@click.option("--only-bursts", is_flag=True, help="Leave out the peers and the independent agents.")
def main(agents: int, seed: int, conversations: Path | None, only_bursts: bool) -> None:
    """Compare fleetpulse with its peers, and count its false alarms on steady agents."""
    populations = bursts.SIMULATED
    if conversations:
        calls = [each for each in load(conversations) if each]
        if len(calls) < 2:
            raise click.BadParameter(
                "needs two conversations or more", param_hint="--conversations"
            )
        populations = bursts.real(calls) | populations
    if not only_bursts:
        _compare(agents, seed)
        _independent(agents, seed)
    _bursty(populations, agents, seed)


def _compare(agents: int, seed: int) -> None:
    """Tune the peers on one fleet, and compare them with fleetpulse on another."""
    practice, fleet = draw_fleet(f"tune {seed}", agents), draw_fleet(f"report {seed}", agents)
    ours = run(lambda _: Fleetpulse(), fleet, SHAPES)
    rate = run(lambda _: Fleetpulse(), practice).rate
    click.echo(f"{agents} agents, seed {seed}. Peers are tuned to {rate * 1e4:.2f} in 10,000.\n")

    _header("Detector", "False alarms in 10,000", *SHAPES, "Mean", "Ours ÷ it", "µs an action")
    _result("fleetpulse", [ours], ours, _cost(lambda _: Fleetpulse(), fleet))
    for name, candidates in PEERS.items():
        peer = tune(candidates, rate, practice, SHAPES)
        outcome = run(peer.build, fleet, SHAPES)
        _result(f"{name} ({peer.candidate.label})", [outcome], ours, _cost(peer.build, fleet))
    limits = [
        run(tune(oracles(shape), rate, practice, [shape]).build, fleet, [shape]) for shape in SHAPES
    ]
    _result("Oracle CUSUM, one for each shape", limits, ours, "")
    click.echo()


def _independent(agents: int, seed: int) -> None:
    _header("False alarms in 10,000", *(f"First {life:,} actions" for life in _LIVES))
    for name, draw in STEADY_POPULATIONS.items():
        rng = Random(f"{name} {seed}")
        _row(name, *(_rate(_steady(draw, rng, life, agents * 1500)) for life in _LIVES))
    click.echo()


def _bursty(populations: dict[str, bursts.Faults], agents: int, seed: int) -> None:
    _header("Receipts", *(f"First {life:,} actions" for life in _BURSTY_LIVES), *_CHANGES)
    short, middle, long = _BURSTY_LIVES
    for name, faults in populations.items():
        rng = Random(f"{name} {seed}")
        young = bursts.run(faults, rng, short, agents * 1500)
        old = bursts.run(faults, rng, long, agents * 3000, [*_CHANGES.values()])
        grown = bursts.run(faults, rng, middle, agents * 3000)
        delays = (f"{fmean(each):.0f} ({max(each):.0f})" for each in old.delays.values())
        _row(name, _rate(young), _rate(grown), _rate(old), *delays)


def _steady(draw: Callable[[Random], Value], rng: Random, life: int, actions: int) -> Outcome:
    """So many actions, by new agents that each live for `life` of them."""
    lives = actions // life
    detectors = (Fleetpulse() for _ in range(lives))
    return Outcome(lives * life, sum(d.alarms(*draw(rng)) for d in detectors for _ in range(life)))


def _cost(build: Callable[[Agent], Detector], fleet: Fleet) -> str:
    """CPU time, with the benchmark's own loop."""
    start = time.process_time()
    actions = run(build, fleet[:40]).actions
    return f"{(time.process_time() - start) / actions * 1e6:.1f}"


def _result(name: str, outcomes: Sequence[Outcome], ours: Outcome, cost: str) -> None:
    delays = [outcome.delay(shape) for outcome in outcomes for shape in outcome.delays]
    mean = fmean(delay for delay, _ in delays)
    cells = (f"{delay:.1f} ± {error:.1f}" for delay, error in delays)
    rates = ", ".join(map(_rate, outcomes))
    _row(name, rates, *cells, f"{mean:.1f}", f"{ours.mean_delay / mean:.2f}", cost)


def _rate(outcome: Outcome) -> str:
    error = sqrt(outcome.false_alarms) / outcome.actions
    return f"{outcome.rate * 1e4:.2f} ± {error * 1e4:.2f}"


def _header(first: str, *others: str) -> None:
    _row(first, *others)
    _row("---", *["---:"] * len(others))


def _row(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
