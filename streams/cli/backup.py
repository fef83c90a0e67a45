"""`fleetpulse backup`"""

from collections import Counter
from pathlib import Path

import click

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import counted, moment
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.cli.process.logs import quiet_libraries
from fleetpulse.streams.reports.text import plain


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path))
@with_settings("broker", "prefix", "schema_registry")
def command(settings: Settings, file: Path) -> None:
    """Copy a prefix's scores to FILE. The workers may go on running.

    It holds every action that was in Kafka when it began, and the mutes. It holds no transitions.
    """
    # Imported here, so that --help need not wait for Faust to load.
    from fleetpulse.streams.tools.backup.saving import back_up

    quiet_libraries()
    header, counts = back_up(settings, file)
    if (lost := counts["undecodable"]) and not settings.schema_registry:
        click.echo(
            f"warning: left out {counted(lost, 'recent record')} that cannot be decoded, and may "
            "not be in the stored scores. If the workers have a schema_registry, back up again "
            "with it.",
            err=True,
        )
    click.echo(plain(f"Backed up {holding(counts)} as of {moment(header.time)} to {file}."))


def holding(counts: Counter[str]) -> str:
    unstored = f", and {counted(counts['unstored'], 'recent action')}," * bool(counts["unstored"])
    return f"{counted(counts['agent'], 'agent')} of {counted(counts['tenant'], 'tenant')}{unstored}"
