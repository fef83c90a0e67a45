"""Every model's declaration, for those who read them all."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, get_args

from fleetpulse.scorers.agent import AGENT_MODELS, AgentCard
from fleetpulse.scorers.declaration import Alert, Case, Concern, Model, Urgency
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
    key=lambda concern: get_args(Urgency).index(concern.urgency),
)
"""The most urgent first. Those with one name are reported together."""
ALERTS: dict[str, Alert] = {
    alert.name: alert for alert in (*(each.alert for each in CONCERNS), MASS_DORMANCY) if alert
}
"""All but those about the monitor itself."""


class OpenConcern(NamedTuple):
    concern: Concern[Any, Any]
    case: Case
    card: Any
    """The section of the model that raised it."""


def agent_concerns(card: AgentCard, view: View) -> list[OpenConcern]:
    """What is wrong with an agent, the most urgent first. Nothing is, once it has retired."""
    return [] if card["liveness"]["state"] == "retired" else _open("agent", card, view)


def tenant_concerns(card: TenantCard, view: View) -> list[OpenConcern]:
    return _open("tenant", card, view)


def sections(level: Level, card: Mapping[str, Any]) -> Iterator[tuple[Model[Any, Any, Any], Any]]:
    """Each model with its section of the card, or None."""
    return ((model, card.get(model.key)) for of, model in MODELS if of == level)


def _open(level: Level, card: Mapping[str, Any], view: View) -> list[OpenConcern]:
    found = [
        OpenConcern(concern, case, section)
        for model, section in sections(level, card)
        if section
        for concern in model.holding(section, view)
        for case in concern.cases(section, view)
    ]
    return sorted(found, key=lambda each: CONCERNS.index(each.concern))
