"""`python -m benchmarks.incidents`: false alarms and delays of the detectors. Needs river."""

from collections.abc import Iterable
from pathlib import Path
from random import Random

import click

from benchmarks.conversations import load
from benchmarks.incidents.sources import simulated_conversations
from benchmarks.incidents.tables import TABLES, Plan


@click.command(context_settings={"show_default": True})
@click.option(
    "--conversations",
    "path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Real tool calls, a conversation a line. Without it they are simulated.",
)
@click.option("--only", type=click.Choice(list(TABLES)), multiple=True, help="Just these tables.")
@click.option("--scale", type=click.IntRange(min=1), default=1, help="Multiplies every sample.")
@click.option("--seed", default=1)
def main(path: Path | None, only: tuple[str, ...], scale: int, seed: int) -> None:
    """Print tables in Markdown. Figures are ± one standard error."""
    conversations = load(path) if path else simulated_conversations(Random(seed), 1000)
    plan = Plan(conversations, scale, str(seed))
    if len(conversations) < 2 or len(plan.busiest) < 2:
        raise click.UsageError("The file needs two conversations and two tools at least.")
    kind = "real" if path else "simulated"
    click.echo(f"{len(conversations):,} {kind} conversations, scale {scale}, seed {seed}.")
    for name in only or TABLES:
        for table in TABLES[name]:
            rows = table(plan)
            header = next(rows)
            click.echo()
            _row(header)
            _row(["---", *["---:"] * (len(header) - 1)])
            for row in rows:
                _row(row)


def _row(cells: Iterable[object]) -> None:
    click.echo(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
