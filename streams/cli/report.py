"""`fleetpulse report`: the daily read."""

import click

from fleetpulse.streams.cli.documents import prints_document
from fleetpulse.streams.reports.document import Section
from fleetpulse.streams.reports.report.page import report
from fleetpulse.streams.reports.snapshot import Snapshot


@click.command("report")
@prints_document
def command(snapshot: Snapshot) -> Section:
    """Say what needs attention, then show the fleet.

    Reads FILE as `score` does. With none, asks a running worker.
    """
    return report(snapshot)
