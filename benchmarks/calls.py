"""`python -m benchmarks.calls`: what a tool call costs a worker, beside a scored action."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import click

from benchmarks import fleet, report
from benchmarks.command import COUNT, require_kcat, scratch_folder
from benchmarks.fleet import Draw
from benchmarks.offsets import Offsets
from benchmarks.records import Records
from benchmarks.rig import Worker
from fleetpulse.schemas.actions import Heartbeat
from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import action_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.topics import Topics, ensure_topics
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.ports import free_port
from fleetpulse.streams.tools.local.stack import WORKER_COMMAND

_SPAN_MS = 60_000
_HOLD_SECONDS = 8  # until the tenant stage has taken in the calls that it held back


@click.command(context_settings={"show_default": True})
@click.option("--agents", type=COUNT, default=1000, help="The size of the fleet.")
@click.option("--actions", type=COUNT, default=480_000, help="For each worker in each round.")
@click.option(
    "--other",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    help="Another installed `fleetpulse` executable, whose worker is given the scored actions too.",
)
@click.option("--rounds", type=COUNT, default=5, help="Every other round runs in reverse order.")
@click.option("--seed", default=1)
def main(agents: int, actions: int, other: Path | None, rounds: int, seed: int) -> None:
    """Print CPU microseconds an action, over all of a worker's stages."""
    require_kcat()
    rows: list[tuple[str, Sequence[str], Draw]] = [
        ("Tool calls", WORKER_COMMAND, partial(fleet.runs, calls=actions)),
        ("Whole runs: ten tool calls, a model call and a dispatch", WORKER_COMMAND, fleet.runs),
        ("Scored actions", WORKER_COMMAND, fleet.actions),
    ]
    if other:
        other_command = str(other.absolute()), "worker"
        rows.append(("Scored actions, on the other worker", other_command, fleet.actions))
    costs: dict[str, list[float]] = {label: [] for label, _, _ in rows}
    with scratch_folder() as folder, LocalKafka(folder / "kafka") as kafka:
        files = {
            draw: Records.write(folder / f"actions-{n}", _records(agents, actions, seed, draw))
            for n, draw in enumerate({draw for _, _, draw in rows})
        }
        for number in range(rounds):
            for place, (label, command, draw) in enumerate(rows[:: -1 if number % 2 else 1]):
                prefix = f"calls-{number}-{place}"
                settings = Settings(broker=kafka.address, prefix=prefix, port=free_port())
                seconds = _cpu_seconds(files[draw], settings, command, folder)
                costs[label].append(seconds / actions * 1e6)
        kafka.kill()  # a clean stop would flush data that nobody needs
    click.echo("| | Median µs | Each round |\n|---|---:|---|")
    for label, each in costs.items():
        click.echo(f"| {label} | {median(each):.1f} | {', '.join(f'{us:.1f}' for us in each)} |")
    click.echo(f"\n{report.machine()}")


def _records(agents: int, actions: int, seed: int, draw: Draw) -> Iterator[tuple[bytes, bytes]]:
    stream = draw(agents, seed, now_ms() - 2 * _SPAN_MS, _SPAN_MS / actions)
    scored = islice((each for each in stream if not isinstance(each, Heartbeat)), actions)
    return ((action_key(each), encode_action(each, "json")) for each in scored)


def _cpu_seconds(file: Records, settings: Settings, command: Sequence[str], folder: Path) -> float:
    """From ready until all is scored, and then the last checkpoint."""
    topics = Topics(settings.prefix)
    ensure_topics(settings)
    with (
        closing(Worker(settings, folder, command)) as worker,
        closing(Offsets(settings, topics.group)) as offsets,
    ):
        worker.wait_ready()
        before = worker.cpu_seconds()
        file.produce(settings.broker, topics.actions)
        worker.wait_for(lambda: offsets.caught_up(topics.actions, topics.tenant_feed), "the stages")
        time.sleep(_HOLD_SECONDS)
        return worker.cpu_seconds() - before + worker.stop()


if __name__ == "__main__":
    main()
