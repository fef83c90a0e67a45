"""`fleetpulse backtest`: what other settings would have done to the alerts."""

import json
from collections import Counter
from collections.abc import Iterable

import click

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.overrides import matches
from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.replay import in_order
from fleetpulse.streams.cli.inputs import Inputs, with_history
from fleetpulse.streams.cli.options import instant, with_settings
from fleetpulse.streams.cli.scoring import at_option, report_over_cap
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.reports.terminal import print_document
from fleetpulse.streams.reports.text import stderr_console, stdout_console
from fleetpulse.streams.tools.backtest.comparison import Backtest
from fleetpulse.streams.tools.backtest.page import backtest_to_json, page


@click.command("backtest")
@click.option("--json", "as_json", is_flag=True, help="Print every firing and change as JSON.")
@at_option
@with_history
@with_settings("silence_seconds", "broker", "prefix", "schema_registry")
def command(inputs: Inputs, settings: Settings, as_json: bool, at: str | None) -> None:
    """Show the alerts that your settings would have raised, beside the defaults.

    Reads FILE as `score` does. Try --silence-seconds 600, or --set w_low=0.4.
    """
    until = None if at is None else instant(at)
    read, tally = inputs.read(settings)
    actions, repeats = in_order(each for each in read if until is None or each.time <= until)
    if until is None:
        until = actions[-1].time
    if not actions:
        raise Failure(f"Every action is later than {format_time(until)}.")
    if repeats:
        stderr_console().print(f"Dropped {counted(repeats, 'repeat')} of an id.")
    if later := len(read) - len(actions) - repeats:
        stderr_console().print(f"Left out {counted(later, 'action')} later than --at.")
    if settings.overrides:
        _name_unmatched(settings, actions)

    backtest = Backtest.of(actions, settings, until)
    report_over_cap(backtest.over_cap)
    report_over_cap(backtest.over_default_cap, " under the defaults")
    tally.refused += Counter(over_cap=len(backtest.over_cap))
    if as_json:
        print(json.dumps(backtest_to_json(backtest), indent=2))
    else:
        print_document(stdout_console(), page(backtest))
    inputs.enforce_strict(tally)


def _name_unmatched(settings: Settings, actions: Iterable[Action]) -> None:
    names = {(each.tenant, getattr(each, "agent", None)) for each in actions}
    for number, override in enumerate(settings.overrides, 1):
        if not any(matches(override, *name) for name in names):
            stderr_console().print(f"Override {number} matches nobody in these actions.")
