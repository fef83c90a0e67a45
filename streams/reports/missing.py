"""What would fill each section that has no evidence."""

from collections.abc import Iterable

from fleetpulse.streams.reports.document import Line, Section

_FILLED_BY = {
    "agents": "Fleet: send any action of an agent, such as a task or a dispatch.",
    "w": "W: send task, dispatch, memory_write, receipt or decision actions. Old ones lapse.",
    "calibration": "Calibration: send dispatch actions.",
    "relevance": "Relevance: send a profile, a task or a dispatch.",
    "lifecycle": "Lifecycle: send signals actions.",
    "efs": "Ecosystem fitness: send task, need, chain, handoff or feedback actions.",
    "maturity": "Harness maturity: send a maturity action for each task family.",
    "swarm": "SWARM: send interaction or replay actions. Old ones lapse.",
    "mismatch": "Development: send prediction, surprise or retrospective actions.",
    "gain": "Gain: send belief_update actions.",
    "development": "Development: send prediction, retrospective or belief_update actions.",
}


def no_evidence(keys: Iterable[str]) -> Section:
    return Section("No evidence yet", [Line(_FILLED_BY[key], "quiet") for key in keys])
