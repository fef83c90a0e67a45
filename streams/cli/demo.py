"""`fleetpulse demo`"""

import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.cli.up import STACK_SETTINGS, print_addresses
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.serve.http.exposure import check_exposure
from fleetpulse.streams.tools.demo.run import run_demo
from fleetpulse.streams.tools.local.ports import LOOPBACK, require_free
from fleetpulse.streams.tools.local.stack import DEFAULT_KAFKA_PORT, data_folder, running_stack

_ANY_PORT = 0


@click.command("demo")
@click.option(
    "--seconds",
    type=click.FloatRange(min=0),
    metavar="N",
    help="Stop this long after the worker is ready; 40 shows everything.  [default: at Ctrl-C]",
)
@click.option(
    "--kafka-port",
    type=click.IntRange(0, 65_535),
    metavar="N",
    help=f"Kafka's port on loopback.  [default: {DEFAULT_KAFKA_PORT}, or any if that is taken]",
)
@with_settings(*STACK_SETTINGS)
def command(settings: Settings, seconds: float | None, kafka_port: int | None) -> None:
    """Watch a simulated fleet get into trouble, on a real Kafka.

    The first run downloads Kafka, and Java if there is none. Without --data-dir, the data is
    removed afterwards.
    """
    check_exposure(settings)
    settings = _unless_chosen(
        settings,
        port=_if_free(settings.port, settings.host),
        grace_seconds=2,
        import_grace_seconds=30,
    )
    if kafka_port is None:
        kafka_port = _if_free(DEFAULT_KAFKA_PORT)
    click.echo("Starting Kafka and a worker...", err=True)
    with (
        suppress(KeyboardInterrupt),
        _folder(settings) as folder,
        running_stack(
            settings, kafka_port or None, folder, worker_log=folder / "worker.log"
        ) as stack,
    ):
        print_addresses(stack)
        if seconds is None:
            click.echo("Ctrl-C stops it.", err=True)
        run_demo(stack, math.inf if seconds is None else seconds)


def _unless_chosen(settings: Settings, **values: Any) -> Settings:
    """Use these values for the settings that the user left alone."""
    flags, defaults = click.get_current_context().params, Settings()
    left_alone = {
        name: value
        for name, value in values.items()
        if flags.get(name) is None and getattr(settings, name) == getattr(defaults, name)
    }
    return replace(settings, **left_alone)


def _if_free(port: int, host: str = LOOPBACK) -> int:
    try:
        require_free(port, "the demo", host)
    except Failure:
        return _ANY_PORT
    return port


@contextmanager
def _folder(settings: Settings) -> Iterator[Path]:
    """The user's data folder if one was named, else a temporary one."""
    if settings.data_dir:
        yield data_folder(settings)
        return
    folder, keep = Path(tempfile.mkdtemp(prefix="fleetpulse-demo-")), False
    try:
        yield folder
    except Failure as failure:
        keep = str(folder) in str(failure)  # it points to a log in there
        raise
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
