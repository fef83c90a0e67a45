"""RS, from its four parts, and each part from its evidence."""

from collections.abc import Iterable, Iterator

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.maths import whole
from fleetpulse.scorers.core.words import counted, listed, words
from fleetpulse.scorers.relevance import RelevanceCard, RelevanceEvidence, part_weights
from fleetpulse.streams.reports.document import Block, Formula, Line, Section
from fleetpulse.streams.reports.figures import exact
from fleetpulse.streams.reports.snapshot import Snapshot


def relevance_section(card: RelevanceCard, snapshot: Snapshot) -> Section:
    parts = (_usage, _affinity, _feedback, _freshness, _total)
    blocks = [block for part in parts for block in part(card, card["evidence"], snapshot.settings)]
    score = card["score"]
    verdict = "unknown" if score is None else f"{whole(score)}, {card['status']}"
    return Section(f"Relevance: {verdict}", blocks)


def _usage(card: RelevanceCard, evidence: RelevanceEvidence, s: ScoringSettings) -> Iterator[Block]:
    if card["usage"] is None:
        yield Line("Usage is unknown: no agent on the roster was invoked in 90 days.", "quiet")
        return
    counts, full = evidence["invocations"], exact(evidence["full_usage"])
    weights = (s.rs_usage_30d_weight, s.rs_usage_60d_weight, s.rs_usage_90d_weight)
    raw = " + ".join(f"{weight:g} × {n}" for weight, n in zip(weights, counts, strict=True))
    yield Line(
        f"It had {listed(f'{n:,}' for n in counts)} invocations in the last 30, 60 and 90 days. "
        f"Full use is {full}, the {s.rs_usage_quantile:g} quantile of the agents in use:"
    )
    yield Formula("usage", f"min(100, 100 × ({raw}) / {full})", exact(card["usage"]))


def _affinity(
    card: RelevanceCard, evidence: RelevanceEvidence, s: ScoringSettings
) -> Iterator[Block]:
    if card["affinity"] is None:
        needs = "a profile, and the project's phase or type"
        yield Line(f"Affinity is unknown: it needs {needs}.", "quiet")
        return
    by_phase, by_type, fits = evidence["phase_fit"], evidence["type_fit"], []
    if by_phase is not None:
        scale = f"dominant 1, supporting {s.rs_phase_supporting:g}, else {s.rs_phase_other:g}"
        fits.append(f"the {words(str(evidence['phase']))} phase at {by_phase:g} ({scale})")
    if by_type is not None:
        scale = f"high 1, medium {s.rs_type_medium:g}, else {s.rs_type_low:g}"
        fits.append(f"the project type {evidence['project_type']} at {by_type:g} ({scale})")
    yield Line(f"Its profile fits {listed(fits)}:")
    working = _blend([(by_phase, s.rs_phase_weight), (by_type, s.rs_type_weight)])
    yield Formula("affinity", f"100 × {working}", exact(card["affinity"]))


def _feedback(
    card: RelevanceCard, evidence: RelevanceEvidence, s: ScoringSettings
) -> Iterator[Block]:
    positive, neutral, negative = evidence["feedback"]
    if not (total := positive + neutral + negative):
        yield Line(f"With none in 90 days, feedback is the default, {card['feedback']:g}.")
        return
    yield Line(
        f"Its feedback in 90 days was {positive:,} positive, {neutral:,} neutral "
        f"and {negative:,} negative:"
    )
    working = f"max(0, 100 × ({positive} − {s.rs_negative_factor:g} × {negative}) / {total})"
    yield Formula("feedback", working, exact(card["feedback"]))


def _freshness(
    card: RelevanceCard, evidence: RelevanceEvidence, s: ScoringSettings
) -> Iterator[Block]:
    if (days := evidence["days_since_refreshed"]) is None:
        yield Line("Freshness is unknown: it has had no journal or skill_update.", "quiet")
        return
    yield Line(f"Its last journal or skill_update is {counted(days, 'day')} old:")
    working = f"max(0, 100 − {s.rs_freshness_per_day:g} × {days})"
    yield Formula("freshness", working, exact(card["freshness"]))


def _total(card: RelevanceCard, evidence: RelevanceEvidence, s: ScoringSettings) -> Iterator[Block]:
    if card["score"] is None:
        yield Line("That is too little for an RS.")
        return
    weights = part_weights(s)
    known = {name: weight for name, weight in weights.items() if card[name] is not None}
    shares = (f"{name} {weight / sum(known.values()):.0%}" for name, weight in known.items())
    rescaled = "Rescaled over the known parts, the" if known != weights else "The"
    yield Line(f"{rescaled} weights are {listed(shares)}:")
    yield Formula("RS", _blend((card[name], w) for name, w in known.items()), exact(card["score"]))
    yield Line(
        f"It is active from {s.rs_active:g}, stable from {s.rs_stable:g}, dormant from "
        f"{s.rs_dormant:g}, declining from {s.rs_declining:g}, else sunset. "
        "These words describe months of use, not silence or W."
    )


def _blend(parts: Iterable[tuple[float | None, float]]) -> str:
    known = [(value, weight) for value, weight in parts if value is not None]
    terms = " + ".join(f"{weight:g} × {exact(value)}" for value, weight in known)
    total = exact(sum(weight for _, weight in known))
    return f"({terms})" if total == "1" else f"({terms}) / {total}"
