"""The `fleetpulse` command: finds a subcommand, and turns every way it can end into a status."""

import io
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module
from typing import NoReturn

import click

from fleetpulse.schemas.settings.loading import SettingsError
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.reports.text import plain

COMMANDS = (
    "score",
    "report",
    "explain",
    "backtest",
    "demo",
    "up",
    "worker",
    "send",
    "scan",
    "tail",
    "notify",
    "mute",
    "forget",
    "backup",
    "restore",
    "doctor",
)
"""Each is the `command` of the module with that name, in the order that `--help` lists them."""

INTERRUPTED = 130
"""What a shell reports for a program that Ctrl-C ended."""


class LazyGroup(click.Group):
    """Imports only the command that runs, so `score` does not pay for Faust or Kafka."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            near = get_close_matches(cmd_name, COMMANDS, n=1)
            hint = f"did you mean {near[0]}?" if near else f"there are {', '.join(COMMANDS)}."
            raise UsageFailure(f"There is no command {cmd_name!r}; {hint}")
        command: click.Command = import_module(f"fleetpulse.streams.cli.{cmd_name}").command
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fleetpulse", message="%(prog)s %(version)s")
def fleetpulse() -> None:
    """Tells you first when an AI agent goes quiet, keeps getting blocked, or gets worse."""


def run(args: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        try:
            with fleetpulse.make_context("fleetpulse", list(args)) as context:
                fleetpulse.invoke(context)
        finally:
            sys.stdout.flush()  # Now, while a closed pipe or a full disk can still be handled.
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _complain(" ".join(error.format_message().split()), error.exit_code)
    except SettingsError as error:
        return _complain(str(error), UsageFailure.status)
    except Failure as error:
        return _complain(str(error), error.status)
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        _discard_stdout()
    except OSError as error:
        _discard_stdout()
        where = f"{error.filename}: " if error.filename else ""
        return _complain(f"{where}{error.strerror or error}.", Failure.status)
    return 0


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))


def _complain(sentence: str, status: int) -> int:
    print(f"fleetpulse: {plain(sentence)}", file=sys.stderr)
    return status


def _discard_stdout() -> None:
    """Keep Python from failing at exit on the output that it could not write."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
