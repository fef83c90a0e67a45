"""`fleetpulse tail`"""

import json
import select
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import click
from rich.text import Text

from fleetpulse.schemas.encoding import dead_letter_to_json, transition_to_json
from fleetpulse.schemas.events import TRANSITION_TYPES
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.errors import UsageFailure
from fleetpulse.streams.kafka.reading import read_dead_letters, read_transitions
from fleetpulse.streams.reports.events import dead_letter_line, transition_line
from fleetpulse.streams.reports.text import stdout_console

T = TypeVar("T")


@click.command("tail")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@click.option("--from-start", is_flag=True, help="Begin with the oldest that Kafka still has.")
@click.option(
    "--type",
    "types",
    multiple=True,
    type=click.Choice(TRANSITION_TYPES),
    metavar="TYPE",
    help="Only this type, such as w.low. Repeats.",
)
@click.option("--dead-letters", is_flag=True, help="Print refused records instead.")
@with_settings("broker", "prefix")
def command(
    settings: Settings, as_json: bool, from_start: bool, types: tuple[str, ...], dead_letters: bool
) -> None:
    """Print transitions as they happen, until Ctrl-C."""
    if dead_letters and types:
        raise UsageFailure("--type chooses transitions, so it cannot go with --dead-letters.")
    with suppress(KeyboardInterrupt):
        if dead_letters:
            letters = read_dead_letters(settings, from_start=from_start, stop=_reader_has_gone)
            _print(letters, dead_letter_to_json if as_json else dead_letter_line)
        else:
            transitions = read_transitions(settings, from_start=from_start, stop=_reader_has_gone)
            chosen = (each for each in transitions if not types or each.type in types)
            _print(chosen, transition_to_json if as_json else transition_line)


def _print(records: Iterable[T], show: Callable[[T], Text | dict[str, Any]]) -> None:
    console = stdout_console()
    for shown in map(show, records):
        if isinstance(shown, Text):
            console.print(shown, soft_wrap=True)
        else:
            print(json.dumps(shown), flush=True)


def _reader_has_gone() -> bool:
    """Whether the pipe is closed. On a quiet topic, `tail | head -1` would otherwise hang."""
    try:
        output = select.poll()
        output.register(sys.stdout, 0)
    except (OSError, AttributeError):  # Not a real file, or no poll() on this system.
        return False
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in output.poll(0))
