"""The gauges and the concern of relevance. It is about an agent, and its tenant works it out."""

from collections.abc import Iterator

from fleetpulse.scorers.core.maths import whole
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.declaration import Case, Concern, Field, Gauge, Model, Shown
from fleetpulse.scorers.model import View
from fleetpulse.scorers.relevance import RelevanceCard, RelevanceFigures, Yardstick
from fleetpulse.scorers.relevance.affinity import Situation
from fleetpulse.scorers.relevance.usage import Usage


def card_if_unused(usage: Usage, view: View) -> RelevanceCard | None:
    """Enough of a card for the concern, which compares the agent with no other."""
    if usage.invoked_day is None or not _is_long(view.today - usage.invoked_day, view):
        return None
    return Yardstick(view.today, Situation(None, None), None, view.settings).card(usage)


def _is_long(days: int, view: View) -> bool:
    return days >= view.settings.rs_unused_days


def _unused(card: RelevanceCard, view: View) -> Iterator[Case]:
    days, regular = card["evidence"]["days_since_invoked"], card["evidence"].get("in_regular_use")
    if regular is not False and days is not None and _is_long(days, view):
        yield Case(days, f"last invoked {counted(days, 'day')} ago")


def _shown(card: RelevanceCard) -> Shown | None:
    score = card["score"]
    return None if score is None else Shown(str(whole(score)), f"of 100: {card['status']}")


MODEL = Model[tuple[Yardstick, Usage], RelevanceFigures, RelevanceCard](
    key="relevance",
    card=lambda measured, _: Yardstick.card(*measured),
    figures=lambda measured, _: Yardstick.scores(*measured),
    slow=True,
    gauges=[
        Gauge("relevance_score", "RS, from 0 to 100.", lambda rs, _: rs["score"]),
        Gauge("relevance_usage", "The usage part of RS.", lambda rs, _: rs["usage"]),
    ],
    concerns=[
        Concern(
            name="relevance.unused",
            title="Unused",
            urgency="plain",
            cases=_unused,
            next_step="Give it work, or retire it with a status action.",
        )
    ],
    field=Field("Relevance", _shown),
)
