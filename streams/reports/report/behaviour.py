"""How agents treat each other's work (SWARM), and whether they learn."""

from fleetpulse.scorers.model import Card
from fleetpulse.streams.reports.document import Cell, Line, Section, Tone
from fleetpulse.streams.reports.figures import UNKNOWN, figure
from fleetpulse.streams.reports.report.tables import short_table
from fleetpulse.streams.reports.snapshot import Snapshot
from fleetpulse.streams.reports.text import counted

_SWARM_FIGURES = {
    "toxicity": ">toxicity",
    "quality_gap": ">gap",
    "conditional_loss": ">loss",
    "incoherence": ">incoherence",
}
_GOOD = frozenset({"healthy", "developing", "calibrated"})
_BAD = frozenset({"adverse", "chaotic", "toxic", "drifting", "stagnating", "thrashing", "rigid"})

Row = list[Cell | str]


def swarm_section(tenant: Card, snapshot: Snapshot) -> Section | None:
    settings = snapshot.settings
    swarms = {n: card["swarm"] for n, card in _in_service(tenant).items() if card.get("swarm")}
    judged = {name: swarm for name, swarm in swarms.items() if swarm["regime"] != "unknown"}
    rows = _worst_first([_swarm_row(name, swarm) for name, swarm in judged.items()])
    if tenant.get("swarm"):
        rows.insert(0, _swarm_row("(all agents)", tenant["swarm"]))
    headings = ["agent", "regime", ">n", ">accepted", *_SWARM_FIGURES.values()]
    blocks = short_table(headings, rows, "agent")
    if unjudged := len(swarms) - len(judged):
        few = f"under {settings.swarm_min_interactions} interactions"
        blocks.append(Line(f"Not shown: {counted(unjudged, 'agent')} with {few}.", "quiet"))
    title = f"SWARM, last {counted(settings.swarm_days, 'day')}"
    return Section(title, blocks) if blocks else None


def development_section(tenant: Card, snapshot: Snapshot) -> Section | None:
    rows = _worst_first(
        [
            [name, *_mismatch_cells(card.get("mismatch")), *_gain_cells(card.get("gain"))]
            for name, card in _in_service(tenant).items()
            if card.get("mismatch") or card.get("gain")
        ]
    )
    headings = ["agent", "trajectory", ">mismatch", ">predictions", "gain", ">bias", ">updates"]
    return Section("Development", short_table(headings, rows, "agent")) if rows else None


def _in_service(tenant: Card) -> dict[str, Card]:
    return {n: c for n, c in tenant["agents"].items() if c["liveness"]["state"] != "retired"}


def _swarm_row(name: str, swarm: Card) -> Row:
    counts = (f"{swarm[key]:,}" for key in ("interactions", "accepted"))
    return [name, _label(swarm["regime"]), *counts, *(figure(swarm[k]) for k in _SWARM_FIGURES)]


def _mismatch_cells(card: Card | None) -> Row:
    if not card:
        return [UNKNOWN] * 3
    label = _label("stagnating" if card["stagnating"] else card["trajectory"])
    mean = UNKNOWN if card["mean"] is None else f"{card['mean']:.3g}"
    return [label, mean, f"{card['predictions']:,}"]


def _gain_cells(card: Card | None) -> Row:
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
