"""`python -m benchmarks.files`: how `fleetpulse score` grows with its input."""

import subprocess
import sys
import time
from collections import deque
from itertools import islice
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
from msgspec import json

from benchmarks import fleet, report
from benchmarks.command import COUNT, scratch_folder
from benchmarks.transcripts import Transcripts
from fleetpulse.schemas.actions import Dispatch
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS
from fleetpulse.schemas.vocabulary import OUTCOMES
from fleetpulse.streams.clock import now_ms

_AGENTS, _TASKS = 100, 1000
_GAP_MS = 100
_SESSION_MEGABYTES = 20


class _Cost(NamedTuple):
    wall: float
    cpu: float
    peak_bytes: int
    said: str
    """What it wrote to standard error."""

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, CPU {self.cpu:.2f} s, peak {self.peak_bytes / 1e6:.0f} MB"


@click.command(context_settings={"show_default": True})
@click.option("--actions", type=COUNT, default=50_000, help="N; the larger file has 10 N.")
@click.option("--megabytes", type=COUNT, default=1000, help="Of transcripts.")
@click.option("--dispatch-every", type=COUNT, default=50, help="Tool calls for each sub-agent.")
@click.option("--seed", default=1)
def main(actions: int, megabytes: int, dispatch_every: int, seed: int) -> None:
    """Time `score` on N and 10 N actions, and on a folder of transcripts."""
    start_ms = now_ms() - 60 * DAY_MS
    with scratch_folder() as scratch:
        _growth(scratch, actions, seed, start_ms)
        _tasks(scratch, actions // 5, seed, start_ms)
        _transcripts(scratch, megabytes, Transcripts(seed, start_ms, dispatch_every))
    click.echo(report.machine())


def _growth(folder: Path, actions: int, seed: int, start_ms: int) -> None:
    costs = []
    for size in (1, actions, 10 * actions):
        file, stream = folder / "actions.jsonl", fleet.actions(_AGENTS, seed, start_ms, _GAP_MS)
        with file.open("wb") as out:
            out.writelines(encode_action(each, "json") + b"\n" for each in islice(stream, size))
        if size == 1:
            _score(file)  # fills the caches
        costs.append(_score(file))
        click.echo(f"{size:,} actions: {costs[-1]}" if size > 1 else f"Start-up: {costs[-1]}")
    bare, small, large = costs
    for what, (wall, cpu) in {"with": (0.0, 0.0), "without": (bare.wall, bare.cpu)}.items():
        if small.wall > wall and small.cpu > cpu:
            click.echo(
                f"Ten times the input, {what} start-up: "
                f"{(large.wall - wall) / (small.wall - wall):.1f}× the time, "
                f"{(large.cpu - cpu) / (small.cpu - cpu):.1f}× the CPU"
            )


def _transcripts(scratch: Path, megabytes: int, transcripts: Transcripts) -> None:
    folder = scratch / "transcripts"
    folder.mkdir()
    for done in range(0, megabytes, _SESSION_MEGABYTES):
        size = min(_SESSION_MEGABYTES, megabytes - done) * 10**6
        transcripts.write(folder / f"session-{done:06}.jsonl", size)
    cost, parsing = _score(folder), _parse(folder)
    click.echo(
        f"{megabytes:,} MB of transcripts with {transcripts.dispatches:,} dispatches: {cost}, "
        f"{megabytes / cost.wall:.0f} MB a second\n{cost.said}\n"
        f"msgspec parses the lines in {parsing:.2f} s. score takes {cost.cpu / parsing:.1f}×."
    )


def _parse(folder: Path) -> float:
    started = time.process_time()
    for file in folder.iterdir():
        with file.open("rb") as lines:
            deque(map(json.decode, lines), maxlen=0)
    return time.process_time() - started


def _tasks(folder: Path, dispatches: int, seed: int, start_ms: int) -> None:
    """One a minute, so that every one has its agent summarised for its tenant."""
    rng, file, costs = Random(seed), folder / "dispatches.jsonl", []
    for size in (dispatches, 10 * dispatches):
        with file.open("wb") as out:
            for number in range(size):
                dispatch = Dispatch(
                    time=start_ms - (size - number) * MINUTE_MS,
                    agent=f"agent-{rng.randrange(_AGENTS)}",
                    outcome=rng.choices(OUTCOMES, (7, 1, 1, 1))[0],
                    task=f"Task {rng.randrange(_TASKS)}",
                )
                out.write(encode_action(dispatch, "json") + b"\n")
        costs.append(_score(file))
        click.echo(f"{size:,} dispatches with {_TASKS:,} task names: {costs[-1]}")
    click.echo(f"Ten times the input: {costs[1].cpu / costs[0].cpu:.1f}× the CPU")


def _score(path: Path) -> _Cost:
    command = [sys.executable, "-m", "fleetpulse.streams", "score", "--strict", str(path)]
    measured = [sys.executable, "-I", "-S", str(Path(__file__).with_name("cost.py")), *command]
    run = subprocess.run(measured, capture_output=True, text=True, cwd=path.parent)
    if run.returncode != 0:
        raise click.ClickException(f"score failed: {run.stderr.strip()}")
    wall, cpu, peak = run.stdout.split()
    return _Cost(float(wall), float(cpu), int(peak), run.stderr.strip())


if __name__ == "__main__":
    main()
