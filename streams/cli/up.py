"""`fleetpulse up`"""

import time
from contextlib import nullcontext, suppress
from dataclasses import replace

import click

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.serve.http.exposure import check_exposure
from fleetpulse.streams.tools.local.notifier import LocalNotifier
from fleetpulse.streams.tools.local.stack import (
    DEFAULT_KAFKA_PORT,
    Stack,
    data_folder,
    running_stack,
)

STACK_SETTINGS = (
    "prefix",
    "partitions",
    "host",
    "port",
    "grpc_port",
    "token",
    "no_auth",
    "redis",
    "data_dir",
    "silence_seconds",
    "grace_seconds",
)


@click.command("up")
@click.option(
    "--kafka-port",
    type=click.IntRange(0, 65_535),
    default=DEFAULT_KAFKA_PORT,
    metavar="N",
    help=f"Kafka's port on loopback; 0 takes any free one.  [default: {DEFAULT_KAFKA_PORT}]",
)
@click.option(
    "--notify", "urls", multiple=True, metavar="URL", help="Run `fleetpulse notify` too. Repeats."
)
@with_settings(*STACK_SETTINGS, "page_url", "trace_url")
def command(settings: Settings, kafka_port: int, urls: tuple[str, ...]) -> None:
    """Run a local Kafka and a worker, until Ctrl-C.

    The first run downloads Kafka, and Java if there is none. Data is kept for the next run.
    """
    check_exposure(settings)
    settings = replace(settings, notify_urls=urls or settings.notify_urls)
    labels = _channel_labels(settings) if settings.notify_urls else []
    click.echo("Starting Kafka and a worker...", err=True)
    with (
        suppress(KeyboardInterrupt),
        running_stack(settings, kafka_port or None, data_folder(settings)) as stack,
        LocalNotifier(stack.settings) if labels else nullcontext() as notifier,
    ):
        print_addresses(stack)
        click.echo(f"Data       {stack.settings.data_dir}")
        if labels:
            click.echo(f"Notifying  {', '.join(labels)}")
        click.echo("Ready for `fleetpulse send` and `fleetpulse tail`. Ctrl-C stops it.", err=True)
        while True:
            stack.check()
            if notifier:
                notifier.check()
            time.sleep(0.5)


def _channel_labels(settings: Settings) -> list[str]:
    """A wrong URL is refused here, before Kafka starts."""
    from fleetpulse.streams.notify.channel import channels  # Apprise is slow to load.

    return [channel.label for channel in channels(settings)]


def print_addresses(stack: Stack) -> None:
    click.echo(f"Kafka      {stack.settings.broker}")
    click.echo(f"Page       {stack.url}/")
    click.echo(f"Scorecard  {stack.url}/v1/scorecard")
    click.echo(f"Metrics    {stack.url}/metrics")
    if port := stack.settings.grpc_port:
        click.echo(f"OTLP/gRPC  {stack.url.rpartition(':')[0]}:{port}")
