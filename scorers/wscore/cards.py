"""W's part of the scorecard, for an agent and for a tenant."""

from fleetpulse.scorers.warning import WarningCard
from fleetpulse.scorers.wscore.episode import EpisodeCard
from fleetpulse.scorers.wscore.history import HistoryCard
from fleetpulse.scorers.wscore.slips import SlipCard


class WFigures(EpisodeCard, WarningCard):
    score: float
    provisional: bool
    channels: dict[str, float | None]
    counting: list[str]


class WCard(WFigures, HistoryCard):
    actions: int
    channel_actions: dict[str, int]
    channel_sums: dict[str, list[float]]
    slips: list[SlipCard]


class TenantWCard(EpisodeCard):
    score: float
    memory_w: float | None
    agents: int


def judged_score(w: WFigures) -> float | None:
    """W, once it rests on enough actions to act on."""
    return None if w["provisional"] else w["score"]


def counting_channels(w: WFigures) -> dict[str, float]:
    channels = w["channels"].items()
    return {name: value for name, value in channels if value is not None and name in w["counting"]}
