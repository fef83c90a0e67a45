"""The run behind a concern, in a few words."""

from collections.abc import Sequence

from fleetpulse.scorers.incidents.evidence import EvidenceCard
from fleetpulse.streams.reports.document import Link


def newest_run(evidence: Sequence[EvidenceCard]) -> Link | None:
    """`trace 4bf9… on pod-3`, for the newest run that can be looked up."""
    for each in evidence:
        for key in ("trace", "run", "session"):
            if name := each.get(key):
                where = f" on {each['instance']}" if "instance" in each else ""
                return Link(f"{key} {name}{where}", each.get("url"))
    return None
