"""The parts of an explanation, in order."""

from collections.abc import Callable, Iterator
from typing import Any

from fleetpulse.scorers.agent import AgentCard
from fleetpulse.scorers.core.words import minute
from fleetpulse.scorers.liveness import LivenessCard
from fleetpulse.streams.reports.document import Block, Line, Section
from fleetpulse.streams.reports.explain.calibration import calibration_section
from fleetpulse.streams.reports.explain.learning import gain_section, mismatch_section
from fleetpulse.streams.reports.explain.relevance import relevance_section
from fleetpulse.streams.reports.explain.runs import runs_section
from fleetpulse.streams.reports.explain.swarm import swarm_section
from fleetpulse.streams.reports.explain.wscore import w_section
from fleetpulse.streams.reports.missing import no_evidence
from fleetpulse.streams.reports.snapshot import Snapshot

_MEANINGS = {
    "active": "It is at work, and becomes dormant if it stays silent past its limit.",
    "dormant": "It was at work, and has stayed silent past its limit without reporting idle.",
    "idle": "It has no work in hand, so its silence raises nothing.",
    "retired": "It raises nothing unless it acts again.",
}


def liveness_section(liveness: LivenessCard, snapshot: Snapshot) -> Section:
    state, last_seen = liveness["state"], liveness["last_seen"]
    seen = "It has sent no action of its own."
    if last_seen:
        seen = f"Last seen {minute(last_seen)}, {snapshot.since(last_seen)} earlier."
    line = Line(f"{seen} {_MEANINGS[state]}", "bad" if state == "dormant" else "plain")
    return Section(f"Liveness: {state}", [line])


_PARTS: dict[str, Callable[[Any, Snapshot], Section]] = {
    "liveness": liveness_section,
    "w": w_section,
    "calibration": calibration_section,
    "relevance": relevance_section,
    "swarm": swarm_section,
    "mismatch": mismatch_section,
    "gain": gain_section,
}


def explanation(snapshot: Snapshot, agent: str) -> Section:
    """Covers each tenant that has an agent of this name."""
    sections = [
        Section(
            f"{agent} in tenant {name}",
            list(_parts(tenant["agents"][agent], snapshot, name, agent)),
        )
        for name, tenant in snapshot.tenants.items()
        if agent in tenant["agents"]
    ]
    if len(sections) == 1:
        return Section(sections[0].title, [*snapshot.preamble(), *sections[0].blocks])
    return Section(agent, [*snapshot.preamble(), *sections])


def _parts(card: AgentCard, everyone: Snapshot, tenant: str, agent: str) -> Iterator[Block]:
    if own := everyone.settings.overridden(tenant, agent):
        values = (
            f"{k} = {v:.15g}" if isinstance(v, float) else f"{k} = {v}" for k, v in own.items()
        )
        yield Line(f"Overrides give it {', '.join(values)}.", "quiet")
    snapshot = everyone.about(tenant, agent)
    yield from (part(card.get(key), snapshot) for key, part in _PARTS.items() if card.get(key))
    if runs := runs_section(card):
        yield runs
    missing = [key for key in _PARTS if not card.get(key)]
    if missing and card["liveness"]["state"] == "retired":
        yield Line("A retired agent has no W or relevance until it acts again.", "quiet")
    elif missing:
        yield no_evidence(missing)
