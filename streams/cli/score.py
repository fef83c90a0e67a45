"""`fleetpulse score`: the scorecard of some files."""

import json
from collections import Counter

import click

from fleetpulse.schemas.encoding import transition_to_json
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import format_time, parse_time
from fleetpulse.scorers.replay import Replay, replay
from fleetpulse.streams.cli.inputs import Inputs, with_inputs
from fleetpulse.streams.cli.options import with_settings
from fleetpulse.streams.errors import Failure, UsageFailure
from fleetpulse.streams.readers.tally import Tally
from fleetpulse.streams.render.agent_table import w_text
from fleetpulse.streams.render.scorecard import print_scorecard
from fleetpulse.streams.render.text import counted, plain, stderr_console, stdout_console

_MAX_NAMED = 5


class BelowThreshold(Failure):
    """Scoring worked, and an agent failed `--fail-under`."""

    status = 3


@click.command("score")
@click.option("--json", "as_json", is_flag=True, help="Print the whole scorecard as JSON.")
@click.option("--at", metavar="TIME", help="Score as of this time, and not of the newest action.")
@click.option(
    "--days",
    type=click.IntRange(1, 90),
    metavar="N",
    help="Count only the dispatches of the last N days.",
)
@click.option(
    "--fail-under",
    type=float,
    metavar="W",
    help="Exit with status 3 if an agent's W is below this. Provisional Ws do not count.",
)
@with_inputs
@with_settings("silence_seconds")
def command(
    inputs: Inputs,
    settings: Settings,
    as_json: bool,
    at: str | None,
    days: int | None,
    fail_under: float | None,
) -> None:
    """Score files, with no service running.

    FILE is a file, a folder, a glob or - for standard input. It holds JSON actions or Claude Code
    transcripts, such as those in ~/.claude/projects.
    """
    at_ms = _instant(at)
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise UsageFailure(f"--fail-under takes a W from 0 to 1, not {fail_under:g}.")

    actions, tally = inputs.read(settings)
    result = replay(actions, settings, at=at_ms, days=days)
    _report_left_out(result, tally)
    if not result.scored:
        raise Failure(f"Every action is later than {format_time(result.at)}.")

    if as_json:
        print(json.dumps(_scorecard(result, tally), indent=2))
    else:
        console = stdout_console()
        print_scorecard(console, result.tenants, result.transitions, at=result.at, days=days)
    inputs.enforce_strict(tally)
    if fail_under is not None:
        _require_w(result, fail_under)


def _instant(text: str | None) -> int | None:
    try:
        return None if text is None else parse_time(text)
    except ValueError:
        raise UsageFailure(f"--at takes a time like 2026-11-03T09:15:00Z, not {text!r}.") from None


def _report_left_out(result: Replay, tally: Tally) -> None:
    console = stderr_console()
    for reason, count in Counter(reason for _, reason in result.over_cap).most_common(_MAX_NAMED):
        console.print(f"refused: {counted(count, 'action')}: {plain(reason)}", soft_wrap=True)
    if result.over_cap:
        tally.refused["over_cap"] += len(result.over_cap)
    if result.duplicates:
        console.print(f"Dropped {counted(result.duplicates, 'repeat')} of an id.")
    if result.later:
        console.print(f"Left out {counted(result.later, 'action')} later than --at.")


def _scorecard(result: Replay, tally: Tally) -> dict[str, object]:
    return {
        "at": format_time(result.at),
        "input": {
            "read": tally.read,
            "scored": result.scored,
            "duplicates": result.duplicates,
            "rejected": tally.refused.total(),
            "later": result.later,
            "ignored": tally.ignored.total(),
            "pending": tally.pending,
            "cancelled": tally.cancelled,
        },
        "tenants": result.tenants,
        "transitions": [transition_to_json(transition) for transition in result.transitions],
    }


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
