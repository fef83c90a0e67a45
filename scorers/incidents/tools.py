"""`tool.failing`: one tool fails far more than it used to, over all of a tenant's agents."""

from typing import Literal, TypedDict

from msgspec import Struct, field

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import SECOND_MS, format_time
from fleetpulse.scorers.core.past import is_history
from fleetpulse.scorers.core.words import counted, percent
from fleetpulse.scorers.incidents.detectors import Ending
from fleetpulse.scorers.incidents.detectors.tools import ToolDetector
from fleetpulse.scorers.incidents.evidence import (
    MAX_EVIDENCE,
    EvidenceCard,
    evidence_cards,
    most_common,
)
from fleetpulse.scorers.incidents.reports import CallReport, Failure, shared_changes
from fleetpulse.scorers.incidents.run import Opened
from fleetpulse.scorers.model import NEVER, Context, View

_NAMED_AGENTS = 20

_Why = Ending | Literal["lapsed"]
_ENDINGS: dict[_Why, str] = {
    "recovered": "The tool {tool} works as it used to",
    "new_normal": "The tool {tool} still fails more than it did, but for long enough to be its "
    "new normal",
    "lapsed": "The tool {tool} is no longer known to be failing: nobody calls it",
}


class ToolFigures(TypedDict):
    failing: bool
    usual: float | None
    recent: float | None


class ToolCard(ToolFigures):
    calls: int
    errors: int
    since: str | None
    error_type: str | None
    agents: list[str]
    evidence: list[EvidenceCard]


class Tool(Struct, omit_defaults=True, gc=False):
    detector: ToolDetector = field(default_factory=ToolDetector)
    calls: int = 0
    errors: int = 0
    newest: int = 0
    failures: list[tuple[int, Failure]] = field(default_factory=list)
    """The last few, each with the number of its call."""
    agents: dict[str, int] = field(default_factory=dict)
    """The number of each one's last failed call, oldest first."""
    opened: Opened | None = None
    past_calls: int = 0
    """Those of history, which take no number among `calls`."""

    def note(self, agent: str, failure: Failure) -> None:
        self.errors += 1
        self.failures.append((self.calls, failure))
        del self.failures[:-MAX_EVIDENCE]
        if self.agents.pop(agent, None) is None and len(self.agents) >= _NAMED_AGENTS:
            del self.agents[next(iter(self.agents))]
        self.agents[agent] = self.calls

    def open(self, name: str, ctx: Context) -> None:
        # Failures from before the trouble began are no evidence of it.
        before = self.calls - max(self.detector.stretch, 1)
        self.failures = [each for each in self.failures if each[0] > before]
        self.agents = {agent: call for agent, call in self.agents.items() if call > before}
        self.opened = Opened("", self.newest)
        card = self.card(ctx.settings)
        self.opened.id = ctx.emit(
            "tool.failing",
            self.newest,
            f"The tool {name} is failing: {failures(card)}",
            change=("working", "failing"),
            value=card["recent"],
            details={
                "tool": name,
                "agents": card["agents"],
                "usual": card["usual"],
                "error_type": card["error_type"],
                "evidence": card["evidence"],
                "changed": shared_changes([failure for _, failure in self.failures]),
            },
        )

    def close(self, name: str, why: _Why, time: int, ctx: Context) -> None:
        opened, self.opened = self.opened, None
        ctx.emit(
            "tool.recovered",
            time,
            _ENDINGS[why].format(tool=name),
            change=("failing", "working"),
            resolves=opened.id if opened else None,
            details={"tool": name, "agents": sorted(self.agents), "reason": why},
        )

    def figures(self) -> ToolFigures:
        detector = self.detector
        return {"failing": bool(self.opened), "usual": detector.usual, "recent": detector.recent}

    def card(self, settings: ScoringSettings) -> ToolCard:
        behind = [failure.evidence for _, failure in self.failures] if self.opened else []
        return {
            **self.figures(),
            "calls": self.calls + self.past_calls,
            "errors": self.errors,
            "since": format_time(self.opened.time) if self.opened else None,
            "error_type": most_common(behind, "error_type"),
            "agents": sorted(self.agents) if self.opened else [],
            "evidence": evidence_cards(behind, settings),
        }


class Tools(Struct, omit_defaults=True):
    tools: dict[str, Tool] = field(default_factory=dict)
    check_at: int = NEVER
    """No failing tool lapses before this."""

    def apply(self, call: CallReport, ctx: Context) -> None:
        if call.time >= self.check_at:
            self.expire(call.time, ctx)
        tool = self.tools.get(call.tool) or self._admit(call, ctx)
        if tool is None:
            return
        if call.time >= tool.newest:
            tool.newest = call.time
        elif is_history(call.time, tool.newest, ctx.settings):
            tool.past_calls += 1
            tool.errors += call.failure is not None
            return
        tool.calls += 1
        if call.failure:
            tool.note(call.agent, call.failure)
        if not tool.detector.update(call.failure is not None, ctx.settings):
            return
        if tool.detector.alarmed:
            tool.open(call.tool, ctx)
            self.check_at = min(self.check_at, _lapses_at(tool, ctx))
        else:
            tool.close(call.tool, tool.detector.ending, tool.newest, ctx)

    def expire(self, time: int, ctx: Context) -> None:
        self.check_at = NEVER
        for name, tool in self.tools.items():
            if tool.opened and (lapses_at := _lapses_at(tool, ctx)) > time:
                self.check_at = min(self.check_at, lapses_at)
            elif tool.opened:
                tool.close(name, "lapsed", lapses_at, ctx)
                tool.detector = ToolDetector()

    def forget(self, agent: str, time: int, ctx: Context) -> None:
        for name, tool in self.tools.items():
            tool.failures = [each for each in tool.failures if each[1].evidence.agent != agent]
            if tool.agents.pop(agent, None) is not None and tool.opened and not tool.agents:
                tool.close(name, "lapsed", max(time, tool.newest), ctx)
                tool.detector = ToolDetector()

    def figures(self) -> dict[str, ToolFigures] | None:
        return {name: tool.figures() for name, tool in self.tools.items()} or None

    def card(self, view: View) -> dict[str, ToolCard] | None:
        return {name: self.tools[name].card(view.settings) for name in sorted(self.tools)} or None

    def _admit(self, call: CallReport, ctx: Context) -> Tool | None:
        tools = self.tools
        if len(tools) >= ctx.settings.max_tenant_tools:
            # Each call that finds no room looks at one tool, so that a flood costs little.
            name = next(iter(tools))
            other = tools.pop(name)
            if other.opened or call.time < _lapses_at(other, ctx):
                tools[name] = other
                ctx.overflow("max_tenant_tools")
                return None
        tool = tools[call.tool] = Tool()
        return tool


def _lapses_at(tool: Tool, ctx: Context) -> int:
    return tool.newest + round(ctx.settings.incident_lapse_seconds * SECOND_MS)


def failures(card: ToolCard) -> str:
    """`70% of its recent calls failed with Timeout, for 3 agents, against a usual 2%`."""
    cause = f" with {card['error_type']}" if card["error_type"] else ""
    agents = counted(len(card["agents"]), "agent")
    more = " or more" * (len(card["agents"]) == _NAMED_AGENTS)
    usual = "" if card["usual"] is None else f", against a usual {percent(card['usual'])}"
    return f"{percent(card['recent'])} of its recent calls failed{cause}, for {agents}{more}{usual}"
