"""Which transitions are worth a person's time: those that open a concern with an alert."""

from msgspec import Struct

from fleetpulse.schemas.events import Transition
from fleetpulse.scorers.calibration import REPEAT_BLOCKER
from fleetpulse.scorers.catalog import CONCERN_NAMED, CONCERNS_OF

ALERTING = {name: concern for name, concern in CONCERN_NAMED.items() if concern.alert}
POOLED = CONCERNS_OF["agent"] & CONCERNS_OF["tenant"]
"""A tenant has these by its agents' figures."""
_LABELLED = ("swarm.regime", "mismatch.trajectory")


class Condition(Struct, omit_defaults=True):
    """From an opening transition to its resolution. It is stored, so new fields need defaults."""

    concern: str
    opened: Transition
    seen: int
    """When the notifier read it. Waits go by this, so a backlog is grouped as live events are."""
    imported: bool = False
    """It is never told, and is kept since it explains its tenant's condition."""
    closed: Transition | None = None
    closed_seen: int = 0
    notice: str | None = None
    """The key of the message that told of it."""
    peers: int = 0
    """How many conditions that message told of."""
    done: int = 0
    """When the last that there is to say of it was said, or was found needless."""

    @property
    def momentary(self) -> bool:
        """No transition resolves it."""
        return self.concern == REPEAT_BLOCKER.name


def concern_opened(transition: Transition) -> str | None:
    """A model with labels has one type of event, and a concern for each bad label."""
    if transition.type in ALERTING:
        return None if transition.resolves else transition.type
    labelled = f"{transition.type.partition('.')[0]}.{transition.to}"
    return labelled if transition.type in _LABELLED and labelled in ALERTING else None


def resolved_ids(transition: Transition) -> list[str]:
    """The end of a low W ends its governance too."""
    named = (transition.resolves, transition.details.get("governance"))
    return [each for each in named if isinstance(each, str)]
