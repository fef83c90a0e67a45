"""The events of a run that is stuck: `run.looping`, `run.hung`, and `run.ended` for each."""

from typing import Literal

from fleetpulse.schemas.times import SECOND_MS, format_duration
from fleetpulse.scorers.core.words import counted
from fleetpulse.scorers.incidents.evidence import evidence_cards
from fleetpulse.scorers.incidents.run import Opened, Run
from fleetpulse.scorers.model import AgentContext

Ending = Literal["ended", "resumed", "abandoned", "retired"]
_ENDINGS: dict[Ending, str] = {
    "ended": "has ended",
    "resumed": "is making steps again",
    "abandoned": "never ended, and is taken to be gone",
    "retired": "no longer counts: the agent has retired",
}


def loops(run: Run, what: str, cycle: int | None, time: int, ctx: AgentContext) -> None:
    event = ctx.emit(
        "run.looping",
        time,
        f"A run of {ctx.name} {what}",
        change=("running", "looping"),
        value=float(run.calls),
        details={"tool": run.tool, "cycle": cycle, **_about(run, ctx)},
    )
    run.looping = Opened(event, time)


def hangs(run: Run, time: int, ctx: AgentContext) -> None:
    silence = (time - run.last) / SECOND_MS
    where = f" on {run.instance}" if run.instance else ""
    after = f", after {counted(run.calls, 'tool call')}" if run.calls else ""
    event = ctx.emit(
        "run.hung",
        time,
        f"A run of {ctx.name}{where} has made no step for {format_duration(silence)}{after}",
        change=("running", "hung"),
        value=silence,
        details=_about(run, ctx),
    )
    run.hung = Opened(event, time)


def resumes(run: Run, time: int, ctx: AgentContext) -> None:
    _resolve(run, run.hung, "hung", "resumed", time, ctx)
    run.hung = None


def close(run: Run, why: Ending, time: int, ctx: AgentContext, outcome: str | None = None) -> None:
    """Resolve whatever is open about a run that is no longer followed."""
    _resolve(run, run.looping, "looping", why, time, ctx, outcome)
    _resolve(run, run.hung, "hung", why, time, ctx, outcome)


def _resolve(
    run: Run,
    opened: Opened | None,
    state: str,
    why: Ending,
    time: int,
    ctx: AgentContext,
    outcome: str | None = None,
) -> None:
    if opened:
        ctx.emit(
            "run.ended",
            max(time, opened.time),
            f"The {state} run of {ctx.name} {_ENDINGS[why]}" + (f": {outcome}" if outcome else ""),
            change=(state, outcome or why),
            resolves=opened.id,
            details={"reason": why, "outcome": outcome, **_about(run, ctx)},
        )


def _about(run: Run, ctx: AgentContext) -> dict[str, object]:
    return {
        "run": run.name,
        "evidence": evidence_cards([run.evidence()], ctx.settings),
        "changed": ctx.subject.history.changed(),
    }
