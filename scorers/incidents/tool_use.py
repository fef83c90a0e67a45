"""How often an agent has called each tool. Whether a tool is failing is for its tenant to say."""

from typing import ClassVar, TypedDict

from msgspec import Struct, field

from fleetpulse.schemas.actions import ToolCall
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.days import MonthCounts
from fleetpulse.scorers.incidents.reports import CallReport, Failure
from fleetpulse.scorers.incidents.run import evidence_of
from fleetpulse.scorers.model import AgentContext, AgentModel, View

OUTCOME_COLUMNS = {"ok": 0, "error": 1, "denied": 2}


class ToolUseCard(TypedDict):
    calls: int
    errors: int
    denied: int


class _Counts(Struct, array_like=True, gc=False):
    calls: int = 0
    errors: int = 0
    denied: int = 0


class ToolUse(AgentModel):
    kinds: ClassVar = (ToolCall,)

    counts: dict[str, _Counts] = field(default_factory=dict)
    by_day: MonthCounts | None = None
    """Of all its tools together."""

    def apply(self, action: ToolCall, ctx: AgentContext) -> None:
        tool, outcome, agent = action.tool, action.outcome, ctx.subject
        counts = self.counts.get(tool)
        if counts is None:
            counts = _Counts()
            if len(self.counts) < ctx.settings.max_tools:
                self.counts[tool] = counts
            else:
                ctx.overflow("max_tools")
        counts.calls += 1
        by_day = self.by_day = self.by_day or MonthCounts(len(OUTCOME_COLUMNS))
        by_day.add(action.time // DAY_MS, OUTCOME_COLUMNS[outcome])
        if outcome == "denied":
            counts.denied += 1
            return  # The tool was never tried.
        report = CallReport(action.time, tool)
        if outcome == "error":
            counts.errors += 1
            evidence = evidence_of(action, ctx.run)
            evidence.agent, evidence.tool, evidence.error_type = (
                agent.agent,
                tool,
                action.error_type,
            )
            report.failure = Failure(evidence, ctx.changed())
        ctx.report(report)

    def card(self, view: View) -> dict[str, ToolUseCard]:
        return {
            tool: {"calls": each.calls, "errors": each.errors, "denied": each.denied}
            for tool, each in sorted(self.counts.items())
        }
