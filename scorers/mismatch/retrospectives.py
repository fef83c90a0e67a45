"""What an agent does about its own errors, and whether it has stopped learning from them."""

from typing import TypedDict

from fleetpulse.schemas.actions import Retrospective
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.days import DayCounts
from fleetpulse.scorers.core.labels import UNKNOWN
from fleetpulse.scorers.core.maths import settled, share
from fleetpulse.scorers.model import View


class RetrospectivesCard(TypedDict):
    count: int
    errors_found: int
    errors_corrected: int
    errors_repeated: int
    corrected: float | None
    repeated: float | None


def count(counts: DayCounts | None, action: Retrospective) -> DayCounts:
    row = (1, action.errors_found, action.errors_corrected, action.errors_repeated)
    counts = counts or DayCounts(len(row))
    for column, amount in enumerate(row):
        counts.add(action.time // DAY_MS, column, amount)
    return counts


def card(counts: DayCounts, view: View) -> RetrospectivesCard | None:
    held, found, corrected, repeated = counts.window(view.today, view.settings.retrospective_days)
    if not held:
        return None
    return {
        "count": held,
        "errors_found": found,
        "errors_corrected": corrected,
        "errors_repeated": repeated,
        # An error may be corrected inside the window that was found before it.
        "corrected": share(min(corrected, found), found),
        "repeated": share(min(repeated, found), found),
    }


def stagnating(
    looks_back: RetrospectivesCard | None, trajectory: str, settings: ScoringSettings
) -> bool | None:
    """No better at predicting, and either repeating its errors or blind to them."""
    if looks_back is None or trajectory == UNKNOWN:
        return None
    if trajectory != "stable":
        return False
    if (repeated := looks_back["repeated"]) is not None:
        return settled(repeated) >= settings.stagnating_repeated
    return looks_back["count"] >= settings.stagnating_retrospectives
