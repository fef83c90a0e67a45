"""One row for each agent of a tenant, the worst first."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from rich.text import Text

from fleetpulse.schemas.vocabulary import Outcome
from fleetpulse.scorers.agent import AgentCard
from fleetpulse.scorers.calibration import CalibrationCard
from fleetpulse.scorers.core.maths import whole, wilson
from fleetpulse.scorers.core.words import percent, w_text
from fleetpulse.scorers.incidents.tokens import TokensCard
from fleetpulse.scorers.incidents.tool_use import ToolUseCard
from fleetpulse.scorers.liveness import LivenessCard
from fleetpulse.scorers.relevance import RelevanceCard
from fleetpulse.scorers.wscore import WCard
from fleetpulse.streams.reports.figures import brief_count
from fleetpulse.streams.reports.terminal import Column, table
from fleetpulse.streams.reports.text import plain

_UNKNOWN = Text("-", "dim")
_STATE_STYLES = {"dormant": "bold red", "active": "green"}


def agent_table(agents: Mapping[str, AgentCard], width: int) -> Iterator[Text]:
    names = worst_first(agents)
    columns = []
    for figure in _FIGURES:
        sections = [agents[name].get(figure.section) for name in names]
        if any(section and figure.has_evidence(section) for section in sections):
            cells = [
                (figure.cell(section) if section else None) or _UNKNOWN for section in sections
            ]
            columns.append(Column(figure.heading, cells, figure.brief_heading))
    return table("agent", [plain(name) for name in names], columns, width)


def worst_first(agents: Mapping[str, AgentCard]) -> list[str]:
    return sorted(agents, key=lambda name: (_rank(agents[name]), name))


def _rank(card: AgentCard) -> tuple[bool, bool, float, int]:
    """Alarms, then the poorest record, then agents with no record, then the retired."""
    state, w, calibration = card["liveness"]["state"], card["w"], card["calibration"]
    alarm = any(each["badge"] for each in card.get("concerns", ()))
    marks = []
    if calibration and calibration["total"]:
        # Errors count here, and one failure in one run says less than twenty in forty.
        clean, total = calibration["clean"], calibration["total"]
        marks.append(max(wilson(clean, total) or [1.0]) if clean < total else 1.0)
    # A few clean runs give a middling W, which says nothing against the agent.
    if w and not (w["provisional"] and marks):
        marks.append(w["score"])
    work = calibration["total"] if calibration else 0
    return state == "retired", not alarm, min(marks, default=math.inf), -work


def _state(liveness: LivenessCard) -> Text:
    return Text(liveness["state"], _STATE_STYLES.get(liveness["state"], "dim"))


def _w(w: WCard) -> Text:
    if w["provisional"]:
        return Text("~" + w_text(w["score"]), "dim")
    style = "bold red" if w["band"] != "ok" else "yellow" if w["declining"] else ""
    return Text(w_text(w["score"]), style)


def _trend(w: WCard) -> Text | None:
    return Text("declining", "yellow") if w["declining"] else None


def _clean(calibration: CalibrationCard) -> Text | None:
    judged = calibration["total"] - calibration["errored"]
    return Text(f"{calibration['clean']}/{judged}") if judged else None


def _ratio(calibration: CalibrationCard) -> Text | None:
    return None if calibration["ratio"] is None else Text(percent(calibration["ratio"]))


def _interval(calibration: CalibrationCard) -> Text | None:
    if calibration["interval"] is None:
        return None
    low, high = calibration["interval"]
    return Text(f"{100 * low:.0f}-{high:.0%}", "dim")


def _relevance(relevance: RelevanceCard) -> Text | None:
    score = relevance["score"]
    return None if score is None else Text(str(whole(score)))


def _calls(tools: Mapping[str, ToolUseCard]) -> Text:
    return Text(brief_count(sum(each["calls"] for each in tools.values())))


def _tokens(tokens: TokensCard) -> Text:
    return Text(brief_count(tokens["input"] + tokens["output"]), "yellow" * tokens["risen"])


class _Figure(NamedTuple):
    heading: str
    section: str
    cell: Callable[[Any], Text | None]
    has_evidence: Callable[[Any], object]
    """The column is left out unless this holds for some agent."""
    brief_heading: str = ""


def _outcome(name: Outcome, brief: str, style: str) -> _Figure:
    def cell(calibration: CalibrationCard) -> Text:
        return Text(str(calibration[name]), style if calibration[name] else "dim")

    return _Figure(name, "calibration", cell, lambda calibration: calibration[name], brief)


_FIGURES = (
    _Figure("state", "liveness", _state, lambda liveness: liveness["state"] != "idle"),
    _Figure("W", "w", _w, _w),
    _Figure("trend", "w", _trend, _trend),
    _Figure("clean", "calibration", _clean, _clean),
    _Figure("ratio", "calibration", _ratio, _ratio),
    _Figure("95% CI", "calibration", _interval, _interval),
    _outcome("blocked", "blk", "red"),
    _outcome("partial", "part", "yellow"),
    _outcome("errored", "err", "red"),
    _Figure("calls", "tools", _calls, _calls),
    _Figure("tokens", "tokens", _tokens, lambda tokens: tokens["input"] + tokens["output"]),
    _Figure("RS", "relevance", _relevance, _relevance),
)
