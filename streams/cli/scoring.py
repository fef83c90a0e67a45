"""Scoring files, as `score`, `report` and `explain` all do."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import click

from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.model import Card
from fleetpulse.scorers.replay import Replay, replay
from fleetpulse.streams.cli.inputs import Inputs
from fleetpulse.streams.cli.options import instant
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.files.tally import Tally
from fleetpulse.streams.reports.text import plain, stderr_console

at_option = click.option(
    "--at", metavar="TIME", help="Score as of this time, and not of the newest action."
)
days_option = click.option(
    "--days",
    type=click.IntRange(1, 90),
    metavar="N",
    help="Count only the dispatches of the last N days.",
)


@dataclass(frozen=True)
class Scored:
    result: Replay
    tally: Tally
    settings: Settings
    days: int | None

    def scorecard(self) -> Card:
        """All but the transitions, which are many and which only `score --json` prints."""
        result, tally = self.result, self.tally
        return {
            "at": format_time(result.at),
            "days": self.days,
            "settings": self.settings.changed_scoring(),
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
        }


def score_files(inputs: Inputs, settings: Settings, at: str | None, days: int | None) -> Scored:
    """Says on standard error what was read and left out. Raises Failure if nothing is left."""
    at_ms = None if at is None else instant(at)
    actions, tally = inputs.read(settings)
    result = replay(actions, settings, at=at_ms, days=days)
    _report_left_out(result, tally)
    if result.over_cap and not result.scored:
        raise Failure("Every action was refused.")
    if not result.scored:
        raise Failure(f"Every action is later than {format_time(result.at)}.")
    return Scored(result, tally, settings, days)


def report_over_cap(reasons: Iterable[str], under: str = "") -> None:
    """One line for each cap. A reason says who found no room, and after a colon in which cap."""
    by_cap: defaultdict[str, list[str]] = defaultdict(list)
    for reason in reasons:
        by_cap[reason.rpartition(": ")[2]].append(reason)
    for first, *others in by_cap.values():
        count = counted(1 + len(others), "action") + ", of which the first" * bool(others)
        stderr_console().print(f"refused{under}: {count}: {plain(first)}", soft_wrap=True)


def _report_left_out(result: Replay, tally: Tally) -> None:
    console = stderr_console()
    report_over_cap(reason for _, reason in result.over_cap)
    tally.refused += Counter(over_cap=len(result.over_cap))
    for setting, count in sorted(result.overflow.items()):
        console.print(
            f"warning: the {setting} setting was reached, so the scores leave out "
            f"{counted(count, 'detail')}; raise it with --set {setting}=N.",
            soft_wrap=True,
        )
    if result.duplicates:
        console.print(f"Dropped {counted(result.duplicates, 'repeat')} of an id.")
    if result.later:
        console.print(f"Left out {counted(result.later, 'action')} later than --at.")
