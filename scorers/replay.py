"""Scoring a finished history, as `fleetpulse score` does."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

from fleetpulse.schemas.actions import Action, AgentAction
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings.scoring import ScoringSettings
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
    seen: set[tuple[str, str | None, str]] = set()
    kept = []
    for action in ordered:
        if action.id is not None:
            agent = action.agent if isinstance(action, AgentAction) else None
            if (key := (action.tenant, agent, action.id)) in seen:
                continue
            seen.add(key)
        kept.append(action)
    return kept, len(ordered) - len(kept)


def replay(
    actions: Iterable[Action],
    settings: ScoringSettings,
    *,
    at: int | None = None,
    days: int | None = None,
) -> Replay:
    """Score actions in any order, as of `at` or else of the newest."""
    given = list(actions)
    in_time = given if at is None else [action for action in given if action.time <= at]
    ordered, duplicates = in_order(in_time)
    if at is None:
        at = ordered[-1].time if ordered else 0
    fleet = Fleet(settings)
    over_cap = []
    for action in ordered:
        try:
            fleet.apply(action)
        except Refused as refusal:
            over_cap.append((action, refusal.reason))
    fleet.finish(at)
    return Replay(
        at=at,
        scored=len(ordered) - len(over_cap),
        duplicates=duplicates,
        later=len(given) - len(in_time),
        over_cap=over_cap,
        overflow=fleet.overflow(),
        transitions=sorted(fleet.transitions, key=attrgetter("time")),
        tenants=fleet.scorecard(View(at, settings, days)),
        fleet=fleet,
    )
