"""What `report` and `explain` share: a scorecard from files or a worker in, a document out."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import click

from fleetpulse.schemas.actions import DEFAULT_TENANT
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.model import Card
from fleetpulse.streams.cli.fetch import fetch_scorecard
from fleetpulse.streams.cli.inputs import Inputs, format_option, tenant_name
from fleetpulse.streams.cli.options import Callback, with_settings
from fleetpulse.streams.cli.scoring import at_option, days_option, score_files
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.reports.document import Section
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.reports.markdown import to_markdown
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.reports.terminal import print_document
from fleetpulse.streams.reports.text import stdout_console
from fleetpulse.streams.tools.http_client import own_url


def prints_document(write: Callable[..., Section]) -> Callback:
    """Make a command of a function that is given a `snapshot` and returns a document."""

    @click.argument("files", metavar="[FILE]...", nargs=-1)
    @click.option("--markdown", is_flag=True, help="Write Markdown.")
    @click.option(
        "--url",
        metavar="URL",
        help="The worker to ask. With no FILE, the default is that of the host and port settings.",
    )
    @click.option(
        "--tenant",
        metavar="NAME",
        help="Only this tenant. In files, it is also the tenant of whatever names none.",
    )
    @at_option
    @days_option
    @format_option
    @with_settings("host", "port", "token", "silence_seconds")
    @wraps(write)
    def command(
        files: tuple[str, ...],
        markdown: bool,
        url: str | None,
        tenant: str | None,
        at: str | None,
        days: int | None,
        format_name: str | None,
        settings: Settings,
        **rest: Any,
    ) -> None:
        tenant = None if tenant is None else tenant_name(tenant)
        if files and url is not None:
            raise UsageFailure("Give files or --url, not both.")
        if files:
            inputs = Inputs(files, tenant or DEFAULT_TENANT, format_name, strict=False)
            scorecard = score_files(inputs, settings, at, days).scorecard()
        else:
            _refuse_for_a_worker(at=at, days=days, format=format_name)
            url = own_url(settings) if url is None else url
            scorecard = _ask_worker(url, settings.token, tenant, rest.get("agent"))

        document = write(snapshot=_narrowed(Snapshot.of(scorecard), tenant), **rest)
        if markdown:
            print(to_markdown(document))
        else:
            print_document(stdout_console(), document)

    return command


def not_found(snapshot: Snapshot, sentence: str) -> Failure:
    caveat = " The answer is partial, so another worker may hold it." if snapshot.partial else ""
    return Failure(sentence + caveat)


def _ask_worker(url: str, token: str | None, tenant: str | None, agent: str | None) -> Card:
    """For one agent, the others are fetched only if it is missing: to suggest a name."""
    if agent:
        scorecard = fetch_scorecard(url, token, agent)
        holders = [name for name, card in scorecard["tenants"].items() if agent in card["agents"]]
        if any(tenant in (None, name) for name in holders):
            return scorecard
    return fetch_scorecard(url, token)


def _refuse_for_a_worker(**flags: object) -> None:
    for name, value in flags.items():
        if value is not None:
            raise UsageFailure(f"--{name} is for files: a worker gives its scores as they stand.")


def _narrowed(snapshot: Snapshot, tenant: str | None) -> Snapshot:
    if tenant is None:
        return snapshot
    if tenant not in snapshot.tenants:
        known = f", only {some(list(snapshot.tenants))}" if snapshot.tenants else ""
        raise not_found(snapshot, f"There is no tenant {tenant!r}{known}.")
    return replace(snapshot, tenants={tenant: snapshot.tenants[tenant]})
