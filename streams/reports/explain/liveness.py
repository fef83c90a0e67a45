"""Why an agent counts as active, idle, dormant or retired."""

from fleetpulse.scorers.core.words import minute
from fleetpulse.scorers.liveness import LivenessCard
from fleetpulse.streams.reports.document import Line, Section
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
