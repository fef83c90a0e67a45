"""The one list of what is wrong with an agent or a tenant, which every reader shows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict, get_args

from fleetpulse.schemas.times import format_time
from fleetpulse.scorers.declaration import Case, Concern, Model, Urgency
from fleetpulse.scorers.incidents.evidence import EvidenceCard
from fleetpulse.scorers.model import Subject, View

Origin = Callable[[str], tuple[str | None, Sequence[EvidenceCard]]]
"""From a concern's name to when it began, and the runs behind it."""


class ConcernCard(TypedDict):
    name: str
    title: str
    urgency: Urgency
    badge: str | None
    since: str | None
    reason: str
    next_step: str
    evidence: list[EvidenceCard]


class OpenConcern(NamedTuple):
    concern: Concern[Any, Any]
    case: Case
    card: Any
    """The section of the model that raised it."""

    def listed(self) -> ConcernCard:
        concern, case, _ = self
        return {
            "name": concern.name,
            "title": concern.title,
            "urgency": concern.urgency,
            "badge": concern.badge,
            "since": case.since,
            "reason": case.reason,
            "next_step": concern.next_step,
            "evidence": list(case.evidence),
        }


def urgency(concern: Concern[Any, Any]) -> int:
    return get_args(Urgency).index(concern.urgency)


def open_concerns(
    models: Iterable[Model[Any, Any, Any]], card: Mapping[str, Any], view: View, origin: Origin
) -> list[OpenConcern]:
    """The most urgent first, less those that a graver one inhibits."""
    held = [
        (concern, section)
        for model in models
        if (section := card.get(model.key))
        for concern in model.holding(section, view)
    ]
    alerts = {concern.alert for concern, _ in held if concern.alert}
    found = []
    for concern, section in held:
        if not (concern.alert and concern.alert.inhibited_by in alerts):
            for case in concern.cases(section, view):
                since, evidence = origin(concern.name)
                case = case._replace(since=case.since or since, evidence=case.evidence or evidence)
                found.append(OpenConcern(concern, case, section))
    return sorted(found, key=lambda each: urgency(each.concern))


def cards_at_issue(held: Iterable[tuple[Model[Any, Any, Any], Any]], view: View) -> dict[str, Any]:
    """Of models with their state: the cards of those whose cheap figures may show a concern."""
    cards = {}
    for model, own in held:
        if own is None or not model.concerns:
            continue
        # A slow model's figures cost about as much as its card.
        if model.slow or ((f := model.figures(own, view)) and any(model.holding(f, view))):
            cards[model.key] = model.card(own, view)
    return cards


def from_state(subject: Subject, view: View) -> Origin:
    def origin(name: str) -> tuple[str | None, Sequence[EvidenceCard]]:
        since = subject.fired_at.get(name)
        return None if since is None else format_time(since), subject.cite(name, view.settings)

    return origin


def from_card(card: Mapping[str, Any]) -> Origin:
    """For a card that is read again later, when its reasons have aged."""
    known = {each["name"]: (each["since"], each["evidence"]) for each in card.get("concerns", ())}
    return lambda name: known.get(name, (None, ()))
