"""Evaluation results on a span, as the verdicts of `task` actions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from fleetpulse.schemas.settings.otel import OtelSettings
from fleetpulse.schemas.vocabulary import Verdict
from fleetpulse.streams.ingest.otel.raw import RawSpan

_OPENINFERENCE = re.compile(r"evaluations\.(.+?)\.(?:evaluation\.)?(name|score|label)")
_LABELS: dict[str, Verdict] = {
    **dict.fromkeys(("green", "pass", "passed", "correct", "relevant"), "green"),
    **dict.fromkeys(("yellow", "partial"), "yellow"),
    **dict.fromkeys(("reshape", "fail", "failed", "incorrect", "not_relevant"), "reshape"),
    "blocked": "blocked",
}
_MAX_VERDICTS = 32


def verdicts(span: RawSpan, settings: OtelSettings) -> tuple[Verdict, ...]:
    if not (wanted := settings.otel_evaluations):
        return ()
    found = (
        _verdict(label, score, settings)
        for name, label, score in _results(span)
        if "*" in wanted or name in wanted
    )
    return tuple(islice(filter(None, found), _MAX_VERDICTS))


def _results(span: RawSpan) -> Iterator[tuple[object, ...]]:
    """The name, label and score of each."""
    events = (event.attributes for event in span.events if event.name == "gen_ai.evaluation.result")
    for result in (span.attributes, *events):
        if "gen_ai.evaluation.name" in result:
            parts = ("name", "score.label", "score.value")
            yield tuple(result.get(f"gen_ai.evaluation.{part}") for part in parts)
    flattened: dict[str, dict[str, object]] = defaultdict(dict)
    for name, value in span.attributes.items():
        if match := _OPENINFERENCE.fullmatch(name):
            flattened[match[1]][match[2]] = value
    for key, each in flattened.items():
        yield each.get("name", key), each.get("label"), each.get("score")


def _verdict(label: object, score: object, settings: OtelSettings) -> Verdict | None:
    """The label comes first, because a score's scale is the evaluator's own."""
    if verdict := _LABELS.get(str(label).lower()):
        return verdict
    if not isinstance(score, int | float) or not 0 <= score <= 1:
        return None
    if score >= settings.otel_green_score:
        return "green"
    return "yellow" if score >= settings.otel_yellow_score else "reshape"
