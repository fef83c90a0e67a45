"""`fleetpulse restore`"""

from pathlib import Path

import click

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import counted, moment
from fleetpulse.streams.cli.backup import holding
from fleetpulse.streams.cli.options import is_given, with_settings
from fleetpulse.streams.cli.process.logs import quiet_libraries


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path))
@with_settings("broker", "prefix", "partitions", "replication")
def command(settings: Settings, file: Path) -> None:
    """Fill a new prefix from a backup. Start its workers afterwards.

    Without --partitions, it takes the count of the prefix's actions topic, or else of the backup.
    """
    # Imported here, so that --help need not wait for Faust to load.
    from fleetpulse.streams.tools.backup.restoring import restore

    quiet_libraries()
    done = restore(settings, file, settings.partitions if is_given("partitions") else None)
    click.echo(
        f"Restored {holding(done.counts)} as of {moment(done.header.time)} into the prefix "
        f"{settings.prefix}, with {counted(done.partitions, 'partition')}."
    )
    if done.waiting:
        click.echo("Its actions topic was not empty. Workers will score those actions too.")
    if done.waiting and (late := done.counts["unstored"]):
        click.echo(
            f"warning: {counted(late, 'action')} of the backup now follow those, out of order. "
            "A backup of workers that had caught up and were stopped has none.",
            err=True,
        )
