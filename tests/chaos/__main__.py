"""`python -m tests.chaos`: the long run."""

import sys
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

import click

from tests.chaos.run import run


@click.command(context_settings={"show_default": True})
@click.option("--faults", default=200, help="At least this many.")
@click.option("--actions", default=1_000_000, help="Faults go on until this many are sent.")
@click.option("--agents", default=1000, help="Each acts once a second.")
@click.option("--brokers", default=3)
@click.option("--seed", default=1, help="Fixes the faults and the actions, not their timing.")
def main(**options):
    """Exit with 1, and keep the logs, unless every score and transition equals `score`'s."""
    folder = Path(mkdtemp(prefix="fleetpulse-chaos-"))
    click.echo(f"Logs are in {folder}.")
    outcome = run(folder, say=click.echo, **options)
    for name, fact in outcome.facts.items():
        click.echo(f"{name}: {fact}")
    for name, found in outcome.wrong.items():
        click.echo(f"{name}: {len(found)}" + "".join(f"\n  {each}" for each in found[:10]))
    if any(outcome.wrong.values()):
        sys.exit(1)
    rmtree(folder)


main()
