"""`fleetpulse send`: files into Kafka."""

import click

from fleetpulse.schemas.rules import MAX_AHEAD_MS
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.replay import in_order
from fleetpulse.streams.cli.inputs import Inputs, with_inputs, with_reading_flags
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import UsageFailure
from fleetpulse.streams.ingest.follow.detection import FOLLOWED
from fleetpulse.streams.ingest.follow.loop import follow_files
from fleetpulse.streams.ingest.follow.watch import Watch
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.reports.progress import progress_bar
from fleetpulse.streams.reports.text import stderr_console


@click.command("send")
@with_inputs
@click.option("--follow", "-f", is_flag=True, help="Keep sending as the files grow.")
@click.option(
    "--moved-from",
    metavar="PREFIX",
    help="With --follow, after a move: carry on from what was sent to this earlier prefix.",
)
@with_settings("broker", "prefix", "partitions", "replication", "data_dir")
def command(inputs: Inputs, settings: Settings, follow: bool, moved_from: str | None) -> None:
    """Send files to Kafka, oldest action first.

    Reads what `score` reads, and returns once the broker has it all. With --strict, one refused
    line means that nothing is sent.

    With --follow it goes on until Ctrl-C, and a later run carries on where this one stopped.
    """
    if follow:
        _follow(inputs, settings, moved_from)
    elif moved_from:
        raise UsageFailure("--moved-from needs --follow: plain `send` keeps no positions.")
    else:
        _send_once(inputs, settings)


def _follow(inputs: Inputs, settings: Settings, moved_from: str | None) -> None:
    if inputs.strict:
        raise UsageFailure("--strict needs the whole input first, so it cannot go with --follow.")
    if inputs.format_name not in (None, *FOLLOWED):
        raise UsageFailure(f"--follow reads only the formats {', '.join(FOLLOWED)}.")
    reading = with_reading_flags(settings)
    follow_files(Watch(inputs.files), reading, inputs.tenant, inputs.format_name, moved_from)


def _send_once(inputs: Inputs, settings: Settings) -> None:
    actions, tally = inputs.read(settings, now_ms())
    inputs.enforce_strict(tally)
    ordered, repeats = in_order(actions)

    console = stderr_console()
    if repeats:
        console.print(f"Dropped {counted(repeats, 'repeat')} of an id.")
    horizon = now_ms() + MAX_AHEAD_MS
    if early := sum(action.time > horizon for action in ordered):
        console.print(f"warning: a worker will refuse {counted(early, 'action')} from the future.")
    with progress_bar("Sending", len(ordered)) as progress:
        sent = send_actions(settings, ordered, progress)
    console.print(f"Sent {counted(sent, 'action')} to {Topics(settings.prefix).actions}.")
