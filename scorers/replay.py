"""Scoring a finished history, as `fleetpulse score` does."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter

from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.timeline import Timeline, without_repeats
from fleetpulse.scorers.fleet import Fleet
from fleetpulse.scorers.model import View
from fleetpulse.scorers.tenant.cards import TenantCard


@dataclass(frozen=True)
class Replay:
    at: int
    scored: int
    duplicates: int
    later: int
    """Actions that were left out because they come after `at`."""
    over_cap: list[tuple[Action, str]]
    overflow: Counter[str]
    """Details that a full cap left out of an action that was scored, by setting."""
    transitions: list[Transition]
    tenants: dict[str, TenantCard]
    fleet: Fleet


def in_order(actions: Iterable[Action]) -> tuple[list[Action], int]:
    """Sort by time, ties keeping their order, and drop the repeats of an id. Count those."""
    ordered = sorted(actions, key=attrgetter("time"))
    kept = list(without_repeats(ordered))
    return kept, len(ordered) - len(kept)


def replay(
    actions: Iterable[Action],
    settings: ScoringSettings,
    *,
    at: int | None = None,
    days: int | None = None,
) -> Replay:
    """Score actions in any order, as of `at` or else of the newest."""
    given = actions if isinstance(actions, Timeline) else sorted(actions, key=attrgetter("time"))
    fleet, over_cap = Fleet(settings), []
    in_time = kept = 0

    def until_at() -> Iterator[Action]:
        nonlocal in_time
        for action in given:
            if at is not None and action.time > at:
                return
            in_time += 1
            yield action

    for action in without_repeats(until_at()):
        kept += 1
        try:
            fleet.apply(action)
        except Refused as refusal:
            over_cap.append((action, refusal.reason))
    at = fleet.now if at is None else at
    fleet.finish(at)
    return Replay(
        at=at,
        scored=kept - len(over_cap),
        duplicates=in_time - kept,
        later=len(given) - in_time,
        over_cap=over_cap,
        overflow=fleet.overflow(),
        transitions=sorted(fleet.transitions, key=attrgetter("time")),
        tenants=fleet.scorecard(View(at, settings, days)),
        fleet=fleet,
    )
