"""`fleetpulse score`: the scorecard of some files."""

import json

import click

from fleetpulse.schemas.encoding import transition_to_json
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import w_text
from fleetpulse.scorers.model import View
from fleetpulse.scorers.replay import Replay
from fleetpulse.streams.cli.inputs import Inputs, with_history
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.cli.scoring import at_option, days_option, score_files
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.reports.scorecard import print_scorecard
from fleetpulse.streams.reports.text import stderr_console, stdout_console

_MAX_NAMED = 5


class BelowThreshold(Failure):
    """Scoring worked, and an agent failed `--fail-under`."""

    status = 3


@click.command("score")
@click.option("--json", "as_json", is_flag=True, help="Print the whole scorecard as JSON.")
@at_option
@days_option
@click.option(
    "--fail-under",
    type=float,
    metavar="W",
    help="Exit with status 3 if an agent's W is below this. Provisional Ws do not count.",
)
@with_history
@with_settings("silence_seconds", "broker", "prefix", "schema_registry")
def command(
    inputs: Inputs,
    settings: Settings,
    as_json: bool,
    at: str | None,
    days: int | None,
    fail_under: float | None,
) -> None:
    """Score files, with no service running.

    FILE is a file, a folder, a glob or - for standard input. It holds actions (JSON, CSV or
    Avro), transcripts of Claude Code, Codex or Gemini CLI, OpenTelemetry traces, an agent-fitness
    ledger or a SWARM log.
    """
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise UsageFailure(f"--fail-under takes a W from 0 to 1, not {fail_under:g}.")

    scored = score_files(inputs, settings, at, days)
    result = scored.result
    if as_json:
        transitions = [transition_to_json(transition) for transition in result.transitions]
        print(json.dumps({**scored.scorecard(), "transitions": transitions}, indent=2))
    else:
        view = View(result.at, settings, days)
        print_scorecard(stdout_console(), result.tenants, result.transitions, view)
    inputs.enforce_strict(scored.tally)
    if fail_under is not None:
        _require_w(result, fail_under)


def _require_w(result: Replay, threshold: float) -> None:
    scores = sorted(
        (w["score"], f"{tenant}/{agent}")
        for tenant, card in result.tenants.items()
        for agent, agent_card in card["agents"].items()
        if (w := agent_card["w"]) and not w["provisional"]
    )
    if not scores:
        stderr_console().print("warning: no agent has enough actions for --fail-under to judge.")
    below = [f"{name} ({w_text(score)})" for score, name in scores if round(score, 9) < threshold]
    if below:
        more = f" and {len(below) - _MAX_NAMED:,} more" if len(below) > _MAX_NAMED else ""
        raise BelowThreshold(f"W is below {threshold:g} for {', '.join(below[:_MAX_NAMED])}{more}.")
