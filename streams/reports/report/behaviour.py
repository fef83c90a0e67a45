"""How agents treat each other's work (SWARM), and whether they learn."""

from fleetpulse.scorers.agent import AgentCard
from fleetpulse.scorers.core.labels import BAD_LABELS
from fleetpulse.scorers.core.words import UNKNOWN, counted
from fleetpulse.scorers.gain import GainCard
from fleetpulse.scorers.mismatch import MismatchCard
from fleetpulse.scorers.swarm.regime import SwarmCard
from fleetpulse.scorers.swarm.sums import Measure
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.reports.document import Cell, Line, Section, Tone
from fleetpulse.streams.reports.figures import figure
from fleetpulse.streams.reports.report.tables import short_table
from fleetpulse.streams.reports.snapshot import Snapshot

_SWARM_FIGURES: dict[Measure, str] = {
    "toxicity": ">toxicity",
    "quality_gap": ">gap",
    "conditional_loss": ">loss",
    "incoherence": ">incoherence",
}
_GOOD = frozenset({"healthy", "developing", "calibrated"})
_BAD = BAD_LABELS | {"stagnating"}

Row = list[Cell | str]


def swarm_section(tenant: TenantCard, snapshot: Snapshot) -> Section | None:
    settings = snapshot.settings
    swarms = {n: swarm for n, card in _in_service(tenant).items() if (swarm := card["swarm"])}
    judged = {name: swarm for name, swarm in swarms.items() if swarm["regime"] != "unknown"}
    rows = _worst_first([_swarm_row(name, swarm) for name, swarm in judged.items()])
    if overall := tenant.get("swarm"):
        rows.insert(0, _swarm_row("(all agents)", overall))
    headings = ["agent", "regime", ">n", ">accepted", *_SWARM_FIGURES.values()]
    blocks = short_table(headings, rows, "agent")
    if unjudged := [swarm["interactions"] for name, swarm in swarms.items() if name not in judged]:
        least = settings.swarm_min_interactions  # An agent's own may be higher.
        few = f"under {least}" if max(unjudged) < least else "too few"
        left_out = f"{counted(len(unjudged), 'agent')} with {few} interactions"
        blocks.append(Line(f"Not shown: {left_out}.", "quiet"))
    title = f"SWARM, last {counted(settings.swarm_days, 'day')}"
    return Section(title, blocks) if blocks else None


def development_section(tenant: TenantCard, snapshot: Snapshot) -> Section | None:
    rows = _worst_first(
        [
            [name, *_mismatch_cells(card.get("mismatch")), *_gain_cells(card.get("gain"))]
            for name, card in _in_service(tenant).items()
            if card.get("mismatch") or card.get("gain")
        ]
    )
    headings = ["agent", "trajectory", ">mismatch", ">predictions", "gain", ">bias", ">updates"]
    return Section("Development", short_table(headings, rows, "agent")) if rows else None


def _in_service(tenant: TenantCard) -> dict[str, AgentCard]:
    return {n: c for n, c in tenant["agents"].items() if c["liveness"]["state"] != "retired"}


def _swarm_row(name: str, swarm: SwarmCard) -> Row:
    counts = (f"{swarm[key]:,}" for key in ("interactions", "accepted"))
    return [name, _label(swarm["regime"]), *counts, *(figure(swarm[k]) for k in _SWARM_FIGURES)]


def _mismatch_cells(card: MismatchCard | None) -> Row:
    if not card:
        return [UNKNOWN] * 3
    label = _label("stagnating" if card["stagnating"] else card["trajectory"])
    mean = UNKNOWN if card["mean"] is None else f"{card['mean']:.3g}"
    return [label, mean, f"{card['predictions']:,}"]


def _gain_cells(card: GainCard | None) -> Row:
    if not card:
        return [UNKNOWN] * 3
    return [_label(card["label"]), figure(card["bias"]), f"{card['updates']:,}"]


def _label(label: str) -> Cell:
    if label == "unknown":
        return Cell("too few", "quiet")
    tone: Tone = "warn" if label in _BAD else "good" if label in _GOOD else "plain"
    return Cell(label, tone)


def _worst_first(rows: list[Row]) -> list[Row]:
    """Those with a warning, then those with a verdict, then those with too little evidence."""

    def rank(row: Row) -> tuple[int, bool]:
        tones = [cell.tone for cell in row if isinstance(cell, Cell)]
        return -tones.count("warn"), set(tones) == {"quiet"}

    return sorted(rows, key=rank)
