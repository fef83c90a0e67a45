"""Where the project stands: its phase, and the maturity of its harness."""

from fleetpulse.scorers.core.words import UNKNOWN, listed, words
from fleetpulse.scorers.maturity import FamilyCard
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.reports.document import Block, Cell, Line, Section
from fleetpulse.streams.reports.figures import figure, some
from fleetpulse.streams.reports.report.tables import short_table
from fleetpulse.streams.reports.snapshot import Snapshot

_MAX_STEPS = 5


def lifecycle_section(tenant: TenantCard, snapshot: Snapshot) -> Section | None:
    if not (card := tenant.get("lifecycle")):
        return None
    sentences = []
    if card["history"]:
        change = card["history"][-1]
        before = f", after {words(change['from'])}" if change["from"] else ""
        sentences.append(f"Since {change['time'][:10]}{before}.")
    if card["detected"] == "unknown":
        sentences.append("The last check saw no signal.")
    elif top_two := card["top_two"]:
        leaders = (phase for phase in top_two if card["scores"][phase])
        scores = listed(f"{words(phase)} {figure(card['scores'][phase])}" for phase in leaders)
        sentences.append(f"The last check was mixed: {scores}.")
    else:
        confidence = f"{words(card['confidence_label'])} confidence ({figure(card['confidence'])})"
        sentences.append(f"The last check found {words(card['detected'])}, with {confidence}.")
    phase = words(card["phase"] or "no phase confirmed")
    return Section(f"Lifecycle: {phase}", [Line(" ".join(sentences))])


def maturity_section(tenant: TenantCard, snapshot: Snapshot) -> Section | None:
    if not (families := tenant.get("maturity")):
        return None
    lowest_first = sorted(families.items(), key=lambda pair: pair[1]["level"])
    rows: list[list[Cell | str]] = [
        [family, f"M{each['level']} {each['name']}", _standing(each)]
        for family, each in lowest_first
    ]
    steps: list[Block] = [
        Line(
            f"{family} is held down by {some([words(name) for name in each['held_by']])}. "
            f"For M{each['level'] + 1}, {_next_step(each)}."
        )
        for family, each in lowest_first[:_MAX_STEPS]
        if each["next_step"]
    ]
    table = short_table(["task family", "level", "standing"], rows, "assessment")
    return Section("Harness maturity", [*table, *steps])


def _standing(assessment: FamilyCard) -> Cell:
    if assessment["suspended"]:
        return Cell("suspended", "bad")
    return Cell("stale", "warn") if assessment["stale"] else Cell(UNKNOWN)


def _next_step(assessment: FamilyCard) -> str | None:
    return "first close the violation" if assessment["suspended"] else assessment["next_step"]
