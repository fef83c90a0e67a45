"""`python -m benchmarks.throughput`: actions per CPU-second, on a real local Kafka."""

import shutil
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import report
from benchmarks.contenders import CONTENDERS
from benchmarks.result import Result
from benchmarks.workload import Workload, write_workload
from fleetpulse.schemas.framing import Format
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.local.broker import LocalKafka
from fleetpulse.streams.local.ports import free_port

_COUNT = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@click.option("--agents", type=_COUNT, default=1000, help="The size of the fleet.")
@click.option("--actions", type=_COUNT, default=500_000, help="The measured stretch.")
@click.option("--slow-actions", type=_COUNT, default=10_000, help="A slow peer's part of it.")
@click.option("--encoding", type=click.Choice(["json", "avro"]), default="json")
@click.option("--only", type=click.Choice(CONTENDERS), multiple=True, help="May be repeated.")
@click.option("--seed", default=1)
def main(
    agents: int, actions: int, slow_actions: int, encoding: Format, only: tuple[str, ...], seed: int
) -> None:
    """Run one workload on fleetpulse and its peers, and print actions per CPU-second."""
    if not shutil.which("kcat"):
        raise click.ClickException("The workload is produced with kcat: install it.")
    try:
        with TemporaryDirectory(prefix="fleetpulse-benchmark-") as scratch:
            folder = Path(scratch)
            click.echo("Writing the workload.", err=True)
            workload = write_workload(folder, agents, actions, slow_actions, encoding, seed)
            with LocalKafka(folder / "kafka") as kafka:
                names = [name for name in CONTENDERS if name in (only or CONTENDERS)]
                results = [_measure(name, workload, kafka.address, folder) for name in names]
                kafka.kill()  # a clean stop would flush data that nobody needs
    except Failure as failure:
        raise click.ClickException(str(failure)) from None
    click.echo(f"{agents:,} agents, {encoding}, seed {seed}. Counts and W equal the pure step's.")
    click.echo(f"\n{report.table(results)}\n\n{report.machine()}")


def _measure(name: str, workload: Workload, broker: str, folder: Path) -> Result:
    click.echo(f"Measuring {name}.", err=True)
    settings = Settings(broker=broker, prefix=name.replace("_", "-"), port=free_port())
    ensure_topics(settings)
    contender = import_module(f"benchmarks.contenders.{name}")
    result: Result = contender.measure(workload, settings, folder)
    result.check()
    return result


if __name__ == "__main__":
    main()
