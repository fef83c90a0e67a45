"""Labels that are announced only once they are confirmed.

A card's label follows its figure exactly, so it flickers when the figure sits on a threshold.
An event wakes somebody, so it waits for evidence that noise would hardly ever give.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from fleetpulse.schemas.events import TransitionType
from fleetpulse.scorers.model import Context

UNKNOWN = "unknown"
DOUBT = 0.25
"""Added to a sum of squares, so that a few values that happen to agree prove little."""

BAD_LABELS = frozenset({"adverse", "chaotic", "toxic", "drifting", "thrashing", "rigid"})


def variance_of_mean(count: float, total: float, squares: float) -> float:
    """The squared standard error of a mean, from the sums of its values and of their squares."""
    return (max(0.0, squares - total * total / count) + DOUBT) / (count * count)


def clear(excess: float, variance: float, ctx: Context) -> bool:
    """Whether a figure that is `excess` past a threshold is there by more than chance."""
    return excess > ctx.settings.label_standard_errors * math.sqrt(variance)


class News(NamedTuple):
    """What an event says about a new label."""

    type: TransitionType
    summary: str
    value: float | None
    details: Mapping[str, object]


class ConfirmedLabel(Struct, array_like=True, gc=False):
    """The label that the world was last told. It outlasts spells of `unknown`."""

    label: str = UNKNOWN
    opened: str | None = None
    """The id of the event that announced it, if it is a bad one."""
    since: int = 0
    calm_checks: int = 0

    def changes_to(self, label: str, *, sure: bool, calm: bool = False, needed: int = 1) -> bool:
        """Take in one check, and say whether `label` is now to be announced.

        It is if the model is `sure` of it, or has been `calm` on `needed` checks in a row:
        that trouble is over can seldom be proved at one look. A first label is taken in silence.
        """
        if self.label == UNKNOWN:
            self.label = label
        if label in (self.label, UNKNOWN):
            self.calm_checks = 0
            return False
        self.calm_checks = self.calm_checks + 1 if calm else 0
        return sure or self.calm_checks >= needed

    def announce(self, label: str, news: News, time: int, ctx: Context) -> None:
        # A late action must not date an event before the one that it resolves.
        self.since = max(self.since, time)
        event_id = ctx.emit(
            news.type,
            self.since,
            news.summary,
            change=(self.label, label),
            value=news.value,
            resolves=self.opened,
            details=news.details,
        )
        self.label, self.calm_checks = label, 0
        self.opened = event_id if label in BAD_LABELS else None
