"""The arguments of the commands that read files, and the reading itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any

import click

from fleetpulse.schemas.actions import DEFAULT_TENANT
from fleetpulse.schemas.coercion import as_name
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import MAX_TIME_MS
from fleetpulse.scorers.core.timeline import Timeline
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.ingest.formats import FORMATS
from fleetpulse.streams.ingest.reading import read_actions
from fleetpulse.streams.ingest.sources import find_sources
from fleetpulse.streams.ingest.summary import tally_lines
from fleetpulse.streams.reports.progress import progress_bar
from fleetpulse.streams.reports.text import stderr_console


@dataclass(frozen=True)
class Inputs:
    files: tuple[str, ...]
    tenant: str
    format_name: str | None
    strict: bool
    from_topic: bool = False

    def read(self, settings: Settings, now_ms: int = MAX_TIME_MS) -> tuple[Timeline, Tally]:
        """Read everything and print the summary. Raises Failure if nothing is usable."""
        tally = Tally()
        if self.from_topic:
            actions = _read_topic(settings, tally)
        else:
            actions = self._read_files(with_reading_flags(settings), tally, now_ms)
        console = stderr_console()
        for line in tally_lines(tally):
            console.print(line, soft_wrap=True)
        if not actions:
            raise Failure("Nothing usable was read.")
        return actions, tally

    def _read_files(self, settings: Settings, tally: Tally, now_ms: int) -> Timeline:
        sources = find_sources(self.files, tally)
        sizes = [source.size for source in sources]
        total = None if None in sizes else sum(filter(None, sizes))
        with progress_bar("Reading", total) as progress:
            return Timeline(
                read_actions(
                    sources,
                    settings,
                    tally,
                    tenant=self.tenant,
                    format_name=self.format_name,
                    now_ms=now_ms,
                    progress=progress,
                )
            )

    def enforce_strict(self, tally: Tally) -> None:
        if self.strict and tally.refused:
            raise Failure(f"--strict: {counted(tally.refused.total(), 'record')} refused.")
        if self.strict and tally.unreadable:
            raise Failure(f"--strict: {counted(len(tally.unreadable), 'file')} not read in full.")


def _read_topic(settings: Settings, tally: Tally) -> Timeline:
    # Imported here, so that scoring files loads no Kafka client.
    from fleetpulse.streams.tools.topic_actions import read_topic

    with progress_bar("Reading", None) as progress:
        return Timeline(read_topic(settings, tally, progress))


def format_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command --format, as `format_name`, and the flags that say how to read a file."""
    setting = partial(click.option, expose_value=False, callback=_note_flag)
    for option in (
        setting(
            "--sub-agents-only",
            is_flag=True,
            default=None,
            help="Leave out coding agents' own turns.",
        ),
        setting(
            "--agent",
            "transcript_agent",
            metavar="NAME",
            type=agent_name,
            help="The agent of coding agents' turns, in place of PROGRAM@PROJECT.",
        ),
        setting(
            "--decimal-mark",
            type=click.Choice(["point", "comma"], case_sensitive=False),
            help="How to read 1,234 and 1.234 in a file that does not show it.",
        ),
        setting(
            "--date-order",
            type=click.Choice(["dmy", "mdy"], case_sensitive=False),
            help="How to read 03/04/2026 in a file that does not show it.",
        ),
        click.option(
            "--format",
            "format_name",
            type=click.Choice(list(FORMATS), case_sensitive=False),
            help="Read in this format, whatever the content looks like.",
        ),
    ):
        command = option(command)
    return command


def _note_flag(context: click.Context, flag: click.Parameter, value: str | None) -> None:
    """These flags override settings that only the readers need, so no command passes them on."""
    if value is not None:
        context.meta.setdefault(__name__, {})[flag.name] = value


def with_reading_flags(settings: Settings) -> Settings:
    context = click.get_current_context(silent=True)
    return replace(settings, **context.meta.get(__name__, {})) if context else settings


def tenant_name(text: str) -> str:
    """The value of --tenant, checked as the tenant of an action is."""
    return _name("--tenant", text)


def agent_name(text: str) -> str:
    return _name("--agent", text)


def _name(flag: str, text: str) -> str:
    try:
        return as_name(flag, text)
    except Refused as refusal:
        raise UsageFailure(f"{refusal.reason}.") from None


def with_history(command: Callable[..., Any]) -> Callable[..., Any]:
    """As `with_inputs`, and --from-topic may take the place of the files."""

    @click.option(
        "--from-topic", is_flag=True, help="Read the actions topic in Kafka, and no FILE."
    )
    @wraps(command)
    def choose(inputs: Inputs, from_topic: bool, **rest: Any) -> Any:
        if not (inputs.files or from_topic):
            raise UsageFailure("Missing argument 'FILE...': name a file, or pass --from-topic.")
        of_files = (
            inputs.files or inputs.format_name or click.get_current_context().meta.get(__name__)
        )
        if from_topic and (of_files or inputs.tenant != DEFAULT_TENANT):
            raise UsageFailure("--from-topic takes no FILE, and no flag that says how to read one.")
        return command(inputs=replace(inputs, from_topic=from_topic), **rest)

    return with_inputs(choose, required=False)


def with_inputs(command: Callable[..., Any], required: bool = True) -> Callable[..., Any]:
    """Give a command FILE... and the flags for reading them, as one argument, `inputs`."""

    @click.argument("files", metavar="FILE...", nargs=-1, required=required)
    @click.option(
        "--tenant",
        default=DEFAULT_TENANT,
        show_default=True,
        metavar="NAME",
        help="The tenant of whatever names none.",
    )
    @format_option
    @click.option("--strict", is_flag=True, help="Fail if any line is refused.")
    @wraps(command)
    def gather(
        files: tuple[str, ...], tenant: str, format_name: str | None, strict: bool, **rest: Any
    ) -> Any:
        return command(inputs=Inputs(files, tenant_name(tenant), format_name, strict), **rest)

    return gather
