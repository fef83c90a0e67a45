"""The gauges, concerns and alerts of the seven incidents."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from fleetpulse.scorers.core.words import counted, minute, percent
from fleetpulse.scorers.declaration import Alert, Case, Concern, Field, Gauge, Model, Shown
from fleetpulse.scorers.incidents.crashes import Crashes, CrashesCard, CrashesFigures, crashes
from fleetpulse.scorers.incidents.outage import OutageCard, OutageFigures, extent
from fleetpulse.scorers.incidents.runs import Runs, RunsCard, RunsFigures
from fleetpulse.scorers.incidents.schedule import (
    Schedule,
    ScheduleCard,
    ScheduleFigures,
    expectation,
)
from fleetpulse.scorers.incidents.tokens import Tokens, TokensCard, rise
from fleetpulse.scorers.incidents.tool_use import ToolUse, ToolUseCard
from fleetpulse.scorers.incidents.tools import ToolCard, ToolFigures, failures
from fleetpulse.scorers.model import View

if TYPE_CHECKING:
    from fleetpulse.scorers.tenant import Tenant

_GROUP = "incidents"


def _levels(figures: Mapping[str, Any]) -> dict[str, float | None]:
    return {"usual": figures["usual"], "recent": figures["recent"]}


# An outage

_OUTAGE = Gauge[OutageFigures](
    "outage",
    "1 from tenant.outage until tenant.recovered, with the error type that most agents share.",
    lambda f, _: {f["shared"].get("error_type", "unknown") if f["open"] else "": f["open"]},
    "error_type",
)
_OUTAGE_ALERT = Alert(
    "FleetpulseTenantOutage",
    "Much of a fleet keeps crashing.",
    "Many of the agents of {tenant} are failing at once. Their error type is {label}.",
    severity="critical",
    keep_firing_minutes=1,  # Agents recover one by one, and stay muted meanwhile.
)
OUTAGE = Concern[OutageFigures, OutageCard](
    name="tenant.outage",
    title="Outage",
    urgency="bad",
    when=[_OUTAGE.is_on()],
    cases=lambda c, _: [
        Case(c["failing"], extent(c["failing"], c["ran"], c["shared"]), c["since"], c["evidence"])
    ],
    next_step="Check what they share: the model's provider, a key or quota, or the last deploy.",
    alert=_OUTAGE_ALERT,
    brief=lambda c, _: f"has an outage: {extent(c['failing'], c['ran'], c['shared'])}",
)
OUTAGE_MODEL: Model["Tenant", OutageFigures, OutageCard] = Model(
    key="outage",
    card=lambda tenant, view: tenant.state.outage.card(view),
    figures=lambda tenant, _: tenant.state.outage.figures(),
    gauges=[_OUTAGE],
    concerns=[OUTAGE],
    rule_group=_GROUP,
)

# Crashes

_FAILING = Gauge[CrashesFigures](
    "failing", "1 from agent.failing until agent.succeeding.", lambda f, _: f["failing"]
)
FAILING_ALERT = Alert(
    "FleetpulseAgentFailing",
    "An agent keeps crashing.",
    "The runs of {who} end in an error far more often than they used to.",
    inhibited_by=_OUTAGE_ALERT,
)
CRASHES_MODEL = Model[Crashes, CrashesFigures, CrashesCard](
    key="crashes",
    card=Crashes.card,
    figures=Crashes.figures,
    gauges=[
        _FAILING,
        Gauge("crash_ratio", "The share of runs that error.", lambda f, _: _levels(f), "level"),
    ],
    concerns=[
        Concern(
            name="agent.failing",
            title="Failing",
            urgency="bad",
            when=[_FAILING.is_on()],
            cases=lambda c, _: [Case(c["errored"] or 0, crashes(c))],
            next_step="Read the error in a crashed run's trace, and undo what changed.",
            alert=FAILING_ALERT,
            badge="failing",
            brief=lambda c, _: f"keeps crashing: {crashes(c)}",
        )
    ],
    rule_group=_GROUP,
)

# Stuck runs


def _hung(card: RunsCard, view: View) -> Iterator[Case]:
    runs = counted(card["hung"], "run has", "runs have")
    yield Case(card["hung"], f"{runs} stopped making steps, and not ended", card["hung_since"])


def _looping(card: RunsCard, view: View) -> Iterator[Case]:
    runs, calls = counted(card["looping"], "run is", "runs are"), card["looping_calls"] or 0
    yield Case(calls, f"{runs} in a loop, after {calls:,} tool calls", card["looping_since"])


def _runs_shown(card: RunsCard) -> Shown:
    ended = card["clean"] + card["blocked"] + card["errored"] + card["partial"]
    note = f"{card['errored']} of the last {ended} errored" if ended else "none has ended"
    return Shown(f"{card['open']:,} open", note)


_HUNG = Gauge[RunsFigures]("runs_hung", "Open runs that are hung.", lambda f, _: f["hung"])
_LOOPING = Gauge[RunsFigures]("runs_looping", "Open runs that loop.", lambda f, _: f["looping"])
RUNS_MODEL = Model[Runs, RunsFigures, RunsCard](
    key="runs",
    card=Runs.card,
    figures=Runs.figures,
    gauges=[
        Gauge("runs_open", "Runs that have begun and not ended.", lambda f, _: f["open"]),
        _HUNG,
        _LOOPING,
    ],
    concerns=[
        Concern(
            name="run.looping",
            title="Looping",
            urgency="bad",
            when=[_LOOPING.at_least(1)],
            cases=_looping,
            next_step="Stop the run, since it spends tokens for nothing. Then limit its steps.",
            alert=Alert(
                "FleetpulseRunLooping",
                "A run is in a loop.",
                "{who} has runs that keep repeating themselves: {count}.",
            ),
            badge="looping",
            brief=lambda c, _: f"has {counted(c['looping'], 'run')} in a loop",
        ),
        Concern(
            name="run.hung",
            title="Hung",
            urgency="bad",
            when=[_HUNG.at_least(1)],
            cases=_hung,
            next_step="See whether its replica is stuck or was killed. Give each call a timeout.",
            alert=Alert(
                "FleetpulseRunHung",
                "A run has hung.",
                "{who} has runs that made no step for its silence limit: {count}.",
            ),
            badge="hung",
            brief=lambda c, _: f"has {counted(c['hung'], 'hung run')}",
        ),
    ],
    field=Field("Runs", _runs_shown),
    rule_group=_GROUP,
)

# A missed start


def _missed(card: ScheduleCard) -> str:
    last, period = card["last_start"], card["every_seconds"] or 0
    seen = f"last started at {minute(last)}" if last else "has never started"
    return f"{seen}, and {expectation(period, card['learnt'])}"


_OVERDUE = Gauge[ScheduleFigures](
    "overdue", "1 from agent.overdue until agent.on_time.", lambda f, _: f["overdue"]
)
SCHEDULE_MODEL = Model[Schedule, ScheduleFigures, ScheduleCard](
    key="schedule",
    card=Schedule.card,
    figures=Schedule.figures,
    gauges=[_OVERDUE],
    concerns=[
        Concern(
            name="agent.overdue",
            title="Overdue",
            urgency="bad",
            when=[_OVERDUE.is_on()],
            cases=lambda c, _: [Case(-(c["every_seconds"] or 0), _missed(c))],
            next_step="Check whatever starts it. If it has no schedule, set every_seconds to 0.",
            alert=Alert(
                "FleetpulseAgentOverdue",
                "An agent has missed its start.",
                "{who} is idle, and should have started a run by now.",
            ),
            badge="overdue",
            brief=lambda c, _: f"is overdue: it {_missed(c)}",
        )
    ],
    rule_group=_GROUP,
)

# Tokens


def _tokens_shown(card: TokensCard) -> Shown:
    total = f"{card['input'] + card['output']:,}"
    if card["recent"] is None:
        return Shown(total, "in all")
    return Shown(f"{card['recent']:,.0f}", f"a run lately; {total} in all")


def _risen(card: TokensCard, view: View) -> Iterator[Case]:
    yield Case((card["recent"] or 0) - (card["usual"] or 0), rise(card["recent"], card["usual"]))


_RISEN = Gauge[TokensCard](
    "tokens_risen", "1 from tokens.rose until tokens.steady.", lambda f, _: f["risen"]
)
TOKENS_MODEL = Model[Tokens, TokensCard, TokensCard](
    key="tokens",
    card=Tokens.card,
    figures=Tokens.card,
    gauges=[_RISEN, Gauge("run_tokens", "A typical run's.", lambda f, _: _levels(f), "level")],
    concerns=[
        Concern(
            name="tokens.rose",
            title="Tokens rose",
            when=[_RISEN.is_on()],
            cases=_risen,
            next_step="Compare a recent trace with an older one: its prompt, results and steps.",
            alert=Alert(
                "FleetpulseAgentTokensRose",
                "An agent's runs take far more tokens.",
                "The runs of {who} take far more tokens than they used to.",
            ),
            badge="tokens rose",
            brief=lambda c, _: f"uses more tokens: {rise(c['recent'], c['usual'])}",
        )
    ],
    field=Field("Tokens", _tokens_shown),
    rule_group=_GROUP,
)

# Tools


def _tools_shown(card: dict[str, ToolUseCard]) -> Shown:
    calls = sum(each["calls"] for each in card.values())
    errors = sum(each["errors"] for each in card.values())
    note = f"of {counted(len(card), 'tool')}; {percent(errors / calls)} failed"
    return Shown(f"{calls:,}", note)


def _failing_tools(cards: dict[str, ToolCard], view: View) -> Iterator[Case]:
    for name, c in cards.items():
        if c["failing"]:
            yield Case(len(c["agents"]), f"{name}: {failures(c)}", c["since"], c["evidence"])


TOOL_USE_MODEL = Model[ToolUse, None, dict[str, ToolUseCard]](
    key="tools",
    card=ToolUse.card,
    figures=lambda *_: None,  # A series for each agent and tool would be too many.
    field=Field("Tool calls", _tools_shown),
)
_TOOL_FAILING = Gauge[Mapping[str, ToolFigures]](
    "tool_failing",
    "1 from tool.failing until tool.recovered.",
    lambda tools, _: {name: each["failing"] for name, each in tools.items()},
    "tool",
)
TOOLS_MODEL: Model["Tenant", Mapping[str, ToolFigures], dict[str, ToolCard]] = Model(
    key="tools",
    card=lambda tenant, view: tenant.state.tools.card(view),
    figures=lambda tenant, _: tenant.state.tools.figures(),
    gauges=[
        _TOOL_FAILING,
        Gauge(
            "tool_error_ratio",
            "The share of a tool's recent calls that failed.",
            lambda tools, _: {name: each["recent"] for name, each in tools.items()},
            "tool",
        ),
    ],
    concerns=[
        Concern(
            name="tool.failing",
            title="Failing tool",
            urgency="bad",
            when=[_TOOL_FAILING.is_on()],
            cases=_failing_tools,
            next_step="Check the service behind the tool, and its credentials.",
            alert=Alert(
                "FleetpulseToolFailing",
                "A tool keeps failing.",
                "The tool {label} fails far more often than it used to, in {tenant}.",
            ),
        )
    ],
    rule_group=_GROUP,
)
