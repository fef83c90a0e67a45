"""`fleetpulse scan`: a git repository into lifecycle signals."""

import json
import sys
from operator import attrgetter
from pathlib import Path

import click

from fleetpulse.schemas.actions import DEFAULT_TENANT
from fleetpulse.schemas.encoding import action_to_json
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.inputs import tenant_name
from fleetpulse.streams.cli.options import instant, with_settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.git.checks import run_checks
from fleetpulse.streams.ingest.git.darwin import darwin_actions, read_pages
from fleetpulse.streams.ingest.git.git import Git
from fleetpulse.streams.ingest.git.page import scan_page
from fleetpulse.streams.ingest.summary import tally_lines
from fleetpulse.streams.reports.terminal import print_document
from fleetpulse.streams.reports.text import stderr_console, stdout_console


@click.command("scan")
@click.argument("repo", type=click.Path(path_type=Path))
@click.option("--history", is_flag=True, help="Check the end of each past month too.")
@click.option("--at", metavar="TIME", help="Check as of this time, and not of now.")
@click.option(
    "--tenant", default=DEFAULT_TENANT, show_default=True, metavar="NAME", help="Of the actions."
)
@click.option("--json", "as_json", is_flag=True, help="Print the actions on a terminal too.")
@with_settings()
def command(
    repo: Path, history: bool, at: str | None, tenant: str, as_json: bool, settings: Settings
) -> None:
    """Find a project's lifecycle phase from its git repository.

    A terminal gets the evidence. A pipe gets actions, for `score -` or `send -`, and the evidence
    then goes to standard error.
    """
    started_ms = now_ms()
    at_ms, tenant = started_ms if at is None else instant(at), tenant_name(tenant)
    git, tally = Git(repo), Tally()
    checks = run_checks(git, at_ms, started_ms, monthly=history)
    darwin = darwin_actions(read_pages(git), settings, tenant, tally)
    activity = [action for action in darwin if action.time <= at_ms]

    for line in tally_lines(tally):
        stderr_console().print(line, soft_wrap=True)
    as_json = as_json or not sys.stdout.isatty()
    page = scan_page(repo.resolve().name, checks, activity, settings.of(tenant))
    print_document(stderr_console() if as_json else stdout_console(), page)
    if as_json:
        actions = [*activity, *(check.action(tenant) for check in checks)]
        for action in sorted(actions, key=attrgetter("time")):
            print(json.dumps(action_to_json(action)))
