"""Every model's declaration, for those who read them all."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

from fleetpulse.scorers.agent import AGENT_MODELS, AgentCard, concerns_of
from fleetpulse.scorers.concerns import OpenConcern, from_card, open_concerns, urgency
from fleetpulse.scorers.declaration import Alert, Concern, Model
from fleetpulse.scorers.incidents.declaration import OUTAGE
from fleetpulse.scorers.liveness import MASS_DORMANCY
from fleetpulse.scorers.model import View
from fleetpulse.scorers.relevance import declaration as relevance
from fleetpulse.scorers.tenant.cards import TENANT_MODELS, TenantCard

RELEVANCE = relevance.MODEL

Level = Literal["agent", "tenant"]

MODELS: tuple[tuple[Level, Model[Any, Any, Any]], ...] = (
    *(("agent", model) for model in AGENT_MODELS.values()),
    *(("tenant", model) for model in TENANT_MODELS),
    ("agent", RELEVANCE),
)
CONCERNS = sorted(
    (concern for _, model in MODELS for concern in model.concerns),
    key=lambda concern: (concern is not OUTAGE, urgency(concern)),
)
"""The most urgent first. Those with one name are reported together."""
CONCERN_NAMED: dict[str, Concern[Any, Any]] = {
    name: next(each for each in CONCERNS if each.name == name)
    for name in (each.name for each in CONCERNS)
}
CONCERNS_OF: dict[Level, set[str]] = {
    level: {concern.name for of, model in MODELS if of == level for concern in model.concerns}
    for level in get_args(Level)
}
ALERTS: dict[str, Alert] = {
    alert.name: alert for alert in (*(each.alert for each in CONCERNS), MASS_DORMANCY) if alert
}
"""All but those about the monitor itself."""


def agent_concerns(card: AgentCard, view: View) -> list[OpenConcern]:
    """A card's `concerns` as of `view`, each with its declaration."""
    return concerns_of(card, view, from_card(card))


def tenant_concerns(card: TenantCard, view: View) -> list[OpenConcern]:
    return open_concerns(TENANT_MODELS, card, view, from_card(card))


def sections(level: Level, card: Mapping[str, Any]) -> Iterator[tuple[Model[Any, Any, Any], Any]]:
    """Each model with its section of the card, or None."""
    return ((model, card.get(model.key)) for of, model in MODELS if of == level)
