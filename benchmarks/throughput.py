"""`python -m benchmarks.throughput`: actions per CPU-second, on a real local Kafka."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click

from benchmarks import report
from benchmarks.command import COUNT, require_kcat, scratch_folder
from benchmarks.contenders.lineup import CONTENDERS, Contender, lineup
from benchmarks.result import Result
from benchmarks.workload import Workload, write_workloads
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.topics import ensure_topics
from fleetpulse.streams.tools.local.broker import LocalKafka
from fleetpulse.streams.tools.local.ports import free_port

# Compaction would take away changelog records before they are counted.
_BROKER = {"log.cleaner.min.compaction.lag.ms": str(24 * 3600 * 1000)}


@click.command(context_settings={"show_default": True})
@click.option("--agents", type=COUNT, default=1000, help="The size of the fleet.")
@click.option("--large-agents", type=COUNT, default=10_000, help="That of worker-large.")
@click.option("--actions", type=COUNT, default=900_000, help="The measured stretch.")
@click.option(
    "--slow-actions", type=COUNT, default=15_000, help="Faust's part of it. Quix gets ten times."
)
@click.option("--only", type=click.Choice(list(CONTENDERS)), multiple=True, help="May be repeated.")
@click.option(
    "--other",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    help="Another installed `fleetpulse` executable, whose worker is measured beside ours.",
)
@click.option("--rounds", type=COUNT, default=1, help="Every other round runs in reverse order.")
@click.option("--seed", default=1)
def main(
    agents: int,
    large_agents: int,
    actions: int,
    slow_actions: int,
    only: tuple[str, ...],
    other: Path | None,
    rounds: int,
    seed: int,
) -> None:
    """Run one workload on fleetpulse and its peers, and print actions per CPU-second."""
    require_kcat()
    contenders, results = lineup(only, other), []
    sizes = {name: large_agents if each.large else agents for name, each in contenders.items()}
    click.echo(report.heading())
    for _ in range(rounds):
        # Written anew for each round, or its agents would in time fall dormant.
        with scratch_folder() as folder:
            click.echo("Writing the workload.", err=True)
            workloads = _write(folder, contenders, sizes, actions, slow_actions, seed)
            with LocalKafka(folder / "kafka", properties=_BROKER) as kafka:
                results.append(_measure_all(contenders, workloads, kafka.address, folder))
                kafka.kill()  # a clean stop would flush data that nobody needs
        contenders = dict(reversed(contenders.items()))
    click.echo("\n" + "\n\n".join(filter(None, [report.ratios(results), report.machine()])))
    if failed := [name for name in sizes if any(name not in each for each in results)]:
        raise click.ClickException(f"These failed: {', '.join(failed)}.")


def _write(
    folder: Path,
    contenders: dict[str, Contender],
    sizes: dict[str, int],
    actions: int,
    slow_actions: int,
    seed: int,
) -> dict[str, Workload]:
    """Each contender's workload. Each size of fleet is written by a process of its own."""
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        jobs = {}
        for size in set(sizes.values()):
            encodings = list({contenders[name].encoding for name in sizes if sizes[name] == size})
            jobs[size] = pool.submit(
                write_workloads, folder / str(size), size, actions, slow_actions, encodings, seed
            )
        return {name: jobs[n].result()[contenders[name].encoding] for name, n in sizes.items()}


def _measure_all(
    contenders: dict[str, Contender], workloads: dict[str, Workload], broker: str, folder: Path
) -> dict[str, Result]:
    results = {}
    for name, contender in contenders.items():
        workload = workloads[name]
        try:
            results[name] = _measure(name, contender, workload, broker, folder / name)
        except Exception as error:  # whatever it is, the others can still be measured
            click.echo(report.failed_row(contender.label, workload.agents, error))
            click.echo(f"{name}: {type(error).__name__}: {error}", err=True)
        else:
            click.echo(report.row(contender.label, workload.agents, results[name]))
    return results


def _measure(
    name: str, contender: Contender, workload: Workload, broker: str, folder: Path
) -> Result:
    folder.mkdir()
    settings = Settings(broker=broker, prefix=name, port=free_port())
    ensure_topics(settings)
    result = contender.measure(workload, settings, folder)
    result.check()
    return result


if __name__ == "__main__":
    main()
