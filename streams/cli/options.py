"""Settings as command-line flags."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import load_with_names
from fleetpulse.schemas.times import parse_time
from fleetpulse.streams.errors import UsageFailure

Callback = Callable[..., Any]

# The placeholder and help of each setting that some command offers as a flag.
_HELP = {
    "broker": ("HOST:PORT", "Kafka brokers, with commas between them."),
    "prefix": ("NAME", "The start of every topic and group name."),
    "partitions": ("N", "Partitions of the topics that are created."),
    "replication": ("N", "Replicas of the topics that are created: 3, or as many as brokers."),
    "processes": ("N", "Run so many workers, on this port and those after it."),
    "standby_replicas": ("N", "How many other workers keep a copy of each partition's state."),
    "host": ("ADDRESS", "Where HTTP listens."),
    "port": ("N", "The HTTP port."),
    "grpc_port": ("N", "Also take OTLP over gRPC on this port. Exporters expect 4317."),
    "token": ("SECRET", "The bearer token that HTTP asks for. FLEETPULSE_TOKEN is safer."),
    "no_auth": ("", "Listen beyond loopback without a token."),
    "data_dir": ("FOLDER", "Where data is kept, if not in the user's data folder."),
    "worker_id": ("NAME", "A name that this worker keeps, so that it restarts faster."),
    "output_format": ("FORMAT", "How transitions are written: avro, json or confluent."),
    "schema_registry": ("URL", "The Confluent Schema Registry."),
    "otlp_topic": ("TOPIC", "Also read the OpenTelemetry Collector's traces from this topic."),
    "redis": ("URL", "The Redis through which any worker answers for the whole fleet."),
    "page_url": ("URL", "Where people find the web page, for the links in messages."),
    "trace_url": ("URL", "A link to a trace, with {trace} in the place of its id."),
    "silence_seconds": ("SECONDS", "The silence after which a working agent is dormant."),
    "grace_seconds": ("SECONDS", "How long deadlines wait for buffered actions."),
    "import_grace_seconds": ("SECONDS", "How long deadlines wait after old actions arrive."),
}


def with_settings(*names: str) -> Callable[[Callback], Callback]:
    """Give a command these settings as flags, and `--config` and `--set` for all the others.

    Goes below `@click.command`. The command gets one argument, `settings`, in their place.
    """

    def decorate(command: Callback) -> Callback:
        @wraps(command)
        def load(*args: Any, config: Path | None, assignments: tuple[str, ...], **rest: Any) -> Any:
            flags: dict[str, Any] = dict(map(_assignment, assignments))
            flags |= {name: value for name in names if (value := rest.pop(name)) is not None}
            settings, given = load_with_names(flags, os.environ, config)
            click.get_current_context().meta[__name__] = given
            return command(*args, settings=settings, **rest)

        for option in reversed([*map(_flag, names), _set_option, _config_option]):
            option(load)
        return load

    return decorate


def is_given(name: str) -> bool:
    """Whether a flag, the environment or the file names the setting."""
    return name in click.get_current_context().meta[__name__]


def _flag(name: str) -> Callable[[Callback], Callback]:
    """Values stay text here, so that a flag is checked exactly as the environment is."""
    flag = "--" + name.replace("_", "-")
    default = getattr(Settings(), name)
    metavar, text = _HELP.get(name, ("VALUE", f"The {name} setting."))
    if isinstance(default, bool):
        return click.option(flag, name, is_flag=True, default=None, help=text)
    if default is not None:
        text += f"  [default: {default}]"
    return click.option(flag, name, metavar=metavar, help=text)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise UsageFailure("--set takes NAME=VALUE, as in --set w_low=0.4.")
    return name.strip().lower().replace("-", "_"), value


_set_option = click.option(
    "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Any other setting. Repeats."
)
_config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A settings file, in place of ./fleetpulse.toml.",
)


def instant(text: str) -> int:
    """The value of --at."""
    try:
        return parse_time(text)
    except ValueError:
        raise UsageFailure(f"--at takes a time like 2026-11-03T09:15:00Z, not {text!r}.") from None
