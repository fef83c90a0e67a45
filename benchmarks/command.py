"""What the benchmark commands have in common."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from fleetpulse.streams.errors import Failure

COUNT = click.IntRange(min=1)


def require_kcat() -> None:
    if not shutil.which("kcat"):
        raise click.ClickException("The records are produced with kcat: install it.")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For one run. A `Failure` within it ends the command with its message alone."""
    try:
        with TemporaryDirectory(prefix="fleetpulse-benchmark-") as name:
            yield Path(name)
    except Failure as failure:
        raise click.ClickException(str(failure)) from None


tenant_option = click.option("--tenant", help="Put the whole fleet in this one, not 50 in each.")
