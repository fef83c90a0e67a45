"""Ecosystem fitness. The gate and the findings stand beside the score, never inside it."""

from collections.abc import Iterator

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.core.maths import whole
from fleetpulse.scorers.core.words import UNKNOWN, counted, percent, words
from fleetpulse.scorers.efs import FitnessCard
from fleetpulse.scorers.efs.declaration import gate_reasons
from fleetpulse.scorers.efs.dimensions import weight_of
from fleetpulse.scorers.efs.evidence import ChainsCard
from fleetpulse.scorers.tenant.cards import TenantCard
from fleetpulse.streams.reports.document import Block, Line, Section, Table
from fleetpulse.streams.reports.figures import some
from fleetpulse.streams.reports.snapshot import Snapshot

_TRENDS = {"up": "Up from", "down": "Down from", "flat": "Little changed from"}


def efs_section(tenant: TenantCard, snapshot: Snapshot) -> Section | None:
    if not (efs := tenant.get("efs")):
        return None
    settings = snapshot.settings
    verdict = "unknown"
    if efs["score"] is not None:
        verdict = f"{whole(efs['score'])}, " + (f"grade {g}" if (g := efs["grade"]) else "ungraded")
    blocks = [*_headlines(efs, settings), *_dimensions(efs, settings), *_chains(efs["chains"])]
    return Section(f"Ecosystem fitness: {verdict}", [*blocks, *_topology(efs, settings)])


def _headlines(efs: FitnessCard, settings: ScoringSettings) -> Iterator[Block]:
    if efs["gate"]:
        cap = f"Quality is capped at {settings.efs_gate_cap:g}"
        yield Line(f"The Quality gate is closed: {gate_reasons(efs)}. {cap}.", "bad")
    if efs["findings"]:
        tallies = (
            f"{severity} " + ", ".join(f"{n:,} {status}" for status, n in counts.items())
            for severity, counts in efs["findings"].items()
            if any(counts.values())
        )
        yield Line(f"Findings: {'; '.join(tallies)}.")
    if efs["grade"] and (trend := efs["trend"]) and (before := efs["week_ago"]) is not None:
        change = f"{_TRENDS[trend]} {whole(before)} a week ago."
        yield Line(change, "warn" if trend == "down" else "plain")
    if efs["evidence"] < 1:
        needed = "" if efs["grade"] else f"; a grade needs {percent(settings.efs_min_evidence)}"
        yield Line(f"Only {percent(efs['evidence'])} of the weight has evidence{needed}.")


def _dimensions(efs: FitnessCard, settings: ScoringSettings) -> Iterator[Block]:
    if efs["score"] is None:
        return
    yield Table.of(
        ["dimension", ">score", ">weight", "from"],
        [
            [
                name,
                str(whole(score)),
                f"{weight_of(name, settings):.2f}",
                _parts(efs["parts"][name]),
            ]
            for name, score in efs["dimensions"].items()
            if score is not None
        ],
    )
    if efs["uncovered"]:
        yield Line(f"Needed, but no agent was invoked for it: {some(efs['uncovered'])}.")


def _parts(parts: dict[str, float | None]) -> str:
    known = (f"{words(name)} {whole(value)}" for name, value in parts.items() if value is not None)
    return ", ".join(known) or UNKNOWN


def _chains(chains: ChainsCard | None) -> Iterator[Block]:
    if not chains:
        return
    sentence = f"{chains['failed']:,} of {counted(chains['total'], 'chain')} failed in 90 days"
    if chains["unexplained"]:
        sentence += f"; the {chains['unexplained']:,} with no cause are shared out by the baseline"
    yield Line(f"{sentence}.")
    if chains["failed"]:
        yield Table.of(
            ["cause", ">reported", ">share", ">MAST baseline"],
            [
                [name, f"{each['reported']:,}", f"{each['share']:.1%}", f"{each['baseline']:.1%}"]
                for name, each in chains["causes"].items()
            ],
        )


def _topology(efs: FitnessCard, settings: ScoringSettings) -> Iterator[Block]:
    if topology := efs["topology"]:
        sentence = f"Topology: {topology}, with error amplification {efs['error_amplification']}×."
        if topology == "independent":
            sentence += f" It caps coherence at {settings.efs_independent_cap:g}."
        yield Line(sentence)
