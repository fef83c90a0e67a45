"""Which agents keep their series when there are more than `max_exported_agents`."""

from collections.abc import Callable
from typing import Any

from fleetpulse.scorers.agent import AGENT_MODELS
from fleetpulse.scorers.declaration import Model, crossed
from fleetpulse.scorers.liveness import DORMANT
from fleetpulse.scorers.model import View

# Silence comes after other urgent concerns, since mass dormancy needs no agent's own series.
URGENT, SILENT, TROUBLED, WELL = RANKS = range(4)

_ALERTING = sorted(
    (
        (SILENT if each is DORMANT else URGENT if each.urgency == "bad" else TROUBLED, model, each)
        for model in AGENT_MODELS.values()
        for each in model.concerns
        if each.alert
    ),
    key=lambda entry: entry[0],
)


def rank(figures_of: Callable[[Model[Any, Any, Any]], Any], view: View) -> int:
    """By the most urgent concern that an alert would raise, or is waiting to."""
    figures = {}
    for place, model, concern in _ALERTING:
        if model not in figures:
            figures[model] = figures_of(model)
        if figures[model] and crossed(concern.when, figures[model], view.settings):
            return place
    return WELL
