"""`fleetpulse doctor`: what is wrong with an installation, and what to do."""

import json
from functools import wraps
from typing import Any

import click
import msgspec

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import SettingsError
from fleetpulse.scorers.core.words import listed
from fleetpulse.streams.cli.options import Callback, with_settings
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.reports.text import stdout_console
from fleetpulse.streams.tools.doctor.check import Check, print_checks
from fleetpulse.streams.tools.doctor.examine import examine, examine_bad_settings


def _diagnosing_settings(command: Callback) -> Callback:
    """Settings that do not load stop any other command. Here they are a finding."""

    @wraps(command)
    def attempt(as_json: bool, **rest: Any) -> None:
        try:
            command(as_json=as_json, **rest)
        except SettingsError as error:
            _conclude(examine_bad_settings(error), as_json)

    return attempt


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print the checks as JSON.")
@_diagnosing_settings
@with_settings("broker", "prefix", "redis", "host", "port")
def command(settings: Settings, as_json: bool) -> None:
    """Check an installation, and say what to do about each problem.

    Give it the settings that your workers have. It changes nothing, and exits with status 1 if a
    check failed.
    """
    _conclude(examine(settings), as_json)


def _conclude(checks: list[Check], as_json: bool) -> None:
    failed = dict.fromkeys(check.name for check in checks if check.status == "failed")
    if as_json:
        print(json.dumps({"ok": not failed, "checks": msgspec.to_builtins(checks)}, indent=2))
    else:
        print_checks(stdout_console(), checks)
    if failed:
        raise Failure(f"The {listed(failed)} {'check' if len(failed) == 1 else 'checks'} failed.")
