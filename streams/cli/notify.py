"""`fleetpulse notify`"""

import signal
from contextlib import suppress
from dataclasses import replace
from typing import get_args

import click

from fleetpulse.schemas.coercion import as_name
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.notify import Severity
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.cli.process.logs import set_up_logging
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.notify.channel import Channel, Undelivered, channels
from fleetpulse.streams.notify.messages import sample
from fleetpulse.streams.notify.notifier import run_notifier
from fleetpulse.streams.tools.http_client import own_url


@click.command("notify")
@click.argument("urls", metavar="URL...", nargs=-1)
@click.option("--tenant", "tenants", multiple=True, metavar="NAME", help="Only this one. Repeats.")
@click.option(
    "--severity",
    type=click.Choice(get_args(Severity), case_sensitive=False),
    help="The least that is sent.  [default: warning]",
)
@click.option("--test", is_flag=True, help="Send a sample to each URL, and end. Needs no Kafka.")
@with_settings("broker", "prefix", "page_url", "trace_url")
def command(
    settings: Settings,
    urls: tuple[str, ...],
    tenants: tuple[str, ...],
    severity: Severity | None,
    test: bool,
) -> None:
    """Tell Slack, Teams, PagerDuty, email or a webhook when something is wrong, until Ctrl-C.

    A URL is one of Apprise's, such as slack://TOKEN_A/TOKEN_B/TOKEN_C or json://HOST/PATH. Other
    users of this machine can see arguments, so FLEETPULSE_NOTIFY_URLS is safer.
    """
    settings = replace(
        settings,
        notify_urls=urls or settings.notify_urls,
        notify_tenants=_cleaned(tenants or settings.notify_tenants),
        notify_severity=severity or settings.notify_severity,
    )
    if not settings.notify_urls:
        raise UsageFailure("Give a URL to notify, or set FLEETPULSE_NOTIFY_URLS.")
    page = settings.page_url or f"{own_url(settings)}/"
    if test:
        _test(channels(settings), page)
        return
    set_up_logging(settings.log_level)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        run_notifier(settings, channels(settings), page)


def _cleaned(tenants: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(as_name("tenant", each) for each in tenants)
    except Refused as refusal:
        raise UsageFailure(f"The {refusal}.") from None


def _test(all_channels: list[Channel], page: str) -> None:
    failures = []
    for channel in all_channels:
        try:
            channel.send(sample(page, now_ms()))
            click.echo(f"Sent a sample to {channel.label}.")
        except Undelivered as failure:
            failures.append(str(failure))
    if failures:
        raise Failure(" ".join(failures))
