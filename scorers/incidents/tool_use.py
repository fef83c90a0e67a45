"""How often an agent has called each tool. Whether a tool is failing is for its tenant to say."""

from typing import ClassVar, TypedDict

from msgspec import field

from fleetpulse.schemas.actions import ToolCall
from fleetpulse.scorers.incidents.reports import CallReport, Failure
from fleetpulse.scorers.incidents.run import evidence_of
from fleetpulse.scorers.model import AgentContext, AgentModel, View


class ToolUseCard(TypedDict):
    calls: int
    errors: int
    denied: int


class ToolUse(AgentModel):
    kinds: ClassVar = (ToolCall,)

    counts: dict[str, list[int]] = field(default_factory=dict)
    """Calls, errors and denials."""

    def apply(self, action: ToolCall, ctx: AgentContext) -> None:
        tool, outcome, agent = action.tool, action.outcome, ctx.subject
        counts = self.counts.get(tool)
        if counts is None:
            counts = [0, 0, 0]
            if len(self.counts) < ctx.settings.max_tools:
                self.counts[tool] = counts
            else:
                ctx.overflow("max_tools")
        counts[0] += 1
        if outcome == "denied":
            counts[2] += 1
            return  # The tool was never tried.
        report = CallReport(action.time, agent.agent, agent.reports.number, tool)
        if outcome == "error":
            counts[1] += 1
            evidence = evidence_of(action, ctx.run)
            evidence.agent, evidence.tool, evidence.error_type = (
                agent.agent,
                tool,
                action.error_type,
            )
            report.failure = Failure(evidence, agent.history.changed())
        ctx.report(report)

    def card(self, view: View) -> dict[str, ToolUseCard]:
        return {
            tool: {"calls": calls, "errors": errors, "denied": denied}
            for tool, (calls, errors, denied) in sorted(self.counts.items())
        }
