"""An agent's open runs, which hold it as working, and the two ways in which one gets stuck."""

from collections.abc import Iterator
from itertools import chain
from typing import ClassVar, TypedDict

from msgspec import field
from xxhash import xxh3_64_intdigest

from fleetpulse.schemas.actions import (
    AgentAction,
    Dispatch,
    ModelCall,
    Profile,
    Status,
    Task,
    ToolCall,
)
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import SECOND_MS, format_time
from fleetpulse.schemas.vocabulary import OUTCOMES
from fleetpulse.scorers.core import packed
from fleetpulse.scorers.core.past import is_history
from fleetpulse.scorers.incidents import stuck
from fleetpulse.scorers.incidents.evidence import keep, unpacked
from fleetpulse.scorers.incidents.loops import Repeats, most_calls
from fleetpulse.scorers.incidents.past_runs import PastRuns
from fleetpulse.scorers.incidents.run import EndedRuns, Opened, Run
from fleetpulse.scorers.liveness import OWN_KINDS
from fleetpulse.scorers.model import NEVER, AgentContext, AgentModel, View
from fleetpulse.scorers.wscore import WScore

RECENT_RUNS = 100
_COLUMN = {outcome: column for column, outcome in enumerate(OUTCOMES)}


class RunsFigures(TypedDict):
    open: int
    hung: int
    looping: int


class RunsCard(RunsFigures):
    clean: int
    blocked: int
    errored: int
    partial: int
    hung_since: str | None
    looping_since: str | None
    looping_calls: int | None
    """Of the looping run that has made the most."""


class Runs(AgentModel):
    kinds: ClassVar = (*OWN_KINDS, Profile)

    open: dict[str, Run] = field(default_factory=dict)
    hung: dict[str, Run] = field(default_factory=dict)
    """Open too, but they no longer hold the agent as working. The oldest comes first."""
    loose: Run | None = None
    """What it has done outside any named run, since its last such dispatch."""
    ended: EndedRuns | None = None
    outcomes: bytearray = field(default_factory=bytearray)
    longest: int = 0
    """The most tool calls that one of `measured` runs has made."""
    measured: int = 0
    resting: bool = False
    """The agent's newest action ended some work."""
    doubted: bool = False
    """A run is past the limit, but the whole agent may be falling silent."""
    check_at: int = NEVER
    """No run's deadline falls before this."""
    finished: int = 0
    """How many of the last `outcomes` came in order. History goes beneath those."""
    past: PastRuns | None = None

    def __post_init__(self) -> None:
        self.finished = self.finished or len(self.outcomes)

    def apply(self, action: AgentAction, ctx: AgentContext) -> None:
        """It comes before the other models, which find the action's run in `ctx.run`."""
        kind, time, liveness = type(action), action.time, ctx.subject.liveness
        if kind is Profile:
            self._wake(time, ctx)  # The limit may have moved.
            return
        if ctx.past and not self._awaits(action, ctx.settings):
            self.past = self.past or PastRuns()
            run = ctx.run = self.past.follow(action, ctx)
            if run and type(action) is Dispatch:
                self._record(run, action, ctx)
            return
        if liveness.dormancy and time > liveness.last_seen:
            # `agent.dormant` has told of these.
            for name in [name for name in self.open if name != action.run]:
                stuck.close(self.open.pop(name), "abandoned", time, ctx)
        ends = kind is Dispatch or (type(action) is Status and action.state != "working")
        if ends != self.resting and time >= liveness.last_seen:
            self.resting = ends
        run = self.open.get(action.run) if action.run else None
        if run := run or self._find(action, ends, ctx):
            ctx.run = run
            run.label(action)
            if time >= run.last:
                run.last = time
                if run.attended != action.attended:
                    run.attended = action.attended
                    self._wake(time + _limit_ms(ctx), ctx)
            if type(action) is ToolCall:
                self._tool_call(run, action, ctx)
            elif type(action) is ModelCall:
                run.model_call(action)
                if action.model:
                    ctx.subject.history.note_use("model", action.model)
            elif ends:
                self._end(run, action, ctx)
        if self.doubted and time > liveness.last_seen:
            self._check(time, ctx, acting=True)
        liveness.in_run = self._at_work()

    def deadline(self, settings: ScoringSettings) -> int:
        return self.check_at

    def expire(self, time: int, ctx: AgentContext) -> None:
        self._check(time, ctx, acting=False)
        ctx.subject.liveness.in_run = self._at_work()

    def retire(self, time: int, ctx: AgentContext) -> None:
        for run in self._all():
            stuck.close(run, "retired", time, ctx)
        self.open.clear()
        self.hung.clear()
        ctx.subject.liveness.in_run = False

    def end_import(self) -> None:
        self.past = None

    def errored_of(self, runs: int) -> tuple[int, int]:
        """How many of the last so many runs errored, and how many of those are remembered."""
        last = self.outcomes[-max(runs, 1) :]
        return last.count(_COLUMN["errored"]), len(last)

    def looping(self) -> list[Run]:
        return [run for run in self._all() if run.looping]

    def figures(self, view: View) -> RunsFigures | None:
        """An agent that names no run has no series."""
        return self._counts() if self.ended or self.open or self.hung else None

    def card(self, view: View) -> RunsCard:
        clean, blocked, errored, partial = map(self.outcomes.count, _COLUMN.values())
        looping = self.looping()
        return {
            **self._counts(),
            "clean": clean,
            "blocked": blocked,
            "errored": errored,
            "partial": partial,
            "hung_since": _earliest([run.hung for run in self.hung.values()]),
            "looping_since": _earliest([run.looping for run in looping]),
            "looping_calls": max((run.calls for run in looping), default=None),
        }

    def _counts(self) -> RunsFigures:
        hung, held = len(self.hung), len(self.open) + len(self.hung)
        return {"open": held, "hung": hung, "looping": held and len(self.looping())}

    def _at_work(self) -> bool:
        for run in self.open.values():  # noqa: SIM110 (a generator costs more than the loop)
            if not run.attended:
                return True
        return False

    def _all(self) -> Iterator[Run]:
        yield from self.open.values()
        yield from self.hung.values()

    def _awaits(self, action: AgentAction, settings: ScoringSettings) -> bool:
        """Whether it belongs to a run that is followed, and not to an old one of the same name."""
        run = action.run and (self.open.get(action.run) or self.hung.get(action.run))
        return isinstance(run, Run) and not is_history(action.time, run.last, settings)

    def _find(self, action: AgentAction, ends: bool, ctx: AgentContext) -> Run | None:
        """The run of an action that names none that is open and well."""
        name, history = action.run, ctx.subject.history
        if action.version:
            history.note_use("version", action.version)
        if name is None:
            return self._loose(action, ctx)
        if run := self.hung.get(name):
            if not ends and type(action) is not Task and action.time > run.last:
                stuck.resumes(run, action.time, ctx)
                self.open[name] = self.hung.pop(name)
                self._wake(action.time, ctx)
            return run
        # An evaluation starts no work, and often comes long after its run.
        if type(action) is Task or (self.ended and self.ended.covers(name, action.time)):
            return Run(name) if type(action) is Dispatch else None
        run = (self.past and self.past.open.pop(name, None)) or Run(name)
        run.last = action.time
        if type(action) is Dispatch:
            ctx.started(action.time - (action.duration_ms or 0), action.time)
        elif not ends:
            ctx.started(action.time, action.time)
            return self._admit(run, name, ctx)
        return run

    def _loose(self, action: AgentAction, ctx: AgentContext) -> Run:
        earlier = self.loose or Run()
        run = self.loose = Run(
            model=earlier.model,
            input_tokens=earlier.input_tokens,
            output_tokens=earlier.output_tokens,
        )
        if type(action) is Dispatch:
            self.loose = None
        elif type(action) in WScore.kinds:
            ctx.subject.history.results += 1
        return run

    def _admit(self, run: Run, name: str, ctx: AgentContext) -> Run | None:
        if len(self.open) + len(self.hung) >= ctx.settings.max_open_runs:
            ctx.overflow("max_open_runs")
            attended = (other for other, each in self.open.items() if each.attended)
            if (oldest := next(chain(self.hung, attended), None)) is None:
                return None
            gone = self.hung.pop(oldest, None) or self.open.pop(oldest)
            stuck.close(gone, "abandoned", run.last, ctx)
        limit, seen = _limit_ms(ctx), ctx.subject.liveness.last_seen
        if seen - run.last > limit / 2:
            run.last = seen  # It comes late, beside newer work. That is no hang.
        self.open[name] = run
        self._wake(run.last + (limit or _abandon_ms(ctx)), ctx)
        return run

    def _tool_call(self, run: Run, call: ToolCall, ctx: AgentContext) -> None:
        run.tool, run.error_type = call.tool, call.error_type
        run.calls += 1
        if run.looping or run.name is None:
            return
        if call.signature:
            if run.repeats is None:
                run.unsigned, run.repeats = 0, Repeats()
            key = xxh3_64_intdigest((call.tool + call.signature).encode())
            if cycle := run.repeats.update(key, call.time, ctx.settings):
                what = f"one call of {call.tool}" if cycle == 1 else f"the same {cycle} calls"
                stuck.loops(
                    run, f"keeps repeating {what}, with the same results", cycle, call.time, ctx
                )
            return
        run.unsigned, run.repeats = run.unsigned + 1, None
        if self.measured and run.unsigned >= most_calls(self.longest, self.measured):
            what = f"has made {run.calls:,} tool calls, where the most before was {self.longest:,}"
            stuck.loops(run, what, None, call.time, ctx)

    def _end(self, run: Run, action: AgentAction, ctx: AgentContext) -> None:
        if type(action) is Dispatch:
            self._record(run, action, ctx)
        if (name := run.name) is not None:
            self.open.pop(name, None)
            self.hung.pop(name, None)
            self.ended = self.ended or EndedRuns()
            self.ended.add(name, action.time)
            outcome = action.outcome if type(action) is Dispatch else None
            stuck.close(run, "ended", action.time, ctx, outcome)

    def _record(self, run: Run, dispatch: Dispatch, ctx: AgentContext) -> None:
        history, outcome, past = ctx.subject.history, dispatch.outcome, ctx.past
        newest = max((each.time for each in unpacked(history.ended)), default=0) if past else 0
        if behind := past and is_history(dispatch.time, newest, ctx.settings):
            column = bytes([_COLUMN[outcome]])
            packed.insert_beneath(self.outcomes, column, self.finished, RECENT_RUNS)
        else:
            self.outcomes.append(_COLUMN[outcome])
            del self.outcomes[:-RECENT_RUNS]
            if self.finished < RECENT_RUNS:
                self.finished += 1
        if run.calls and run.name and not run.looping:
            self.longest, self.measured = max(self.longest, run.calls), self.measured + 1
        elif run.unsigned and run.name and outcome == "clean":
            self.longest = max(self.longest, run.calls)  # It was long, and did its work.
        if not past:
            if dispatch.model:
                history.note_use("model", dispatch.model)
            history.results += 1
        run.end(dispatch)
        evidence = run.evidence()
        history.ended = keep(history.ended, evidence, past)
        if outcome == "errored":
            crashes = ctx.subject.crashes
            if not (behind and crashes and crashes.opened):  # It is no evidence of that.
                history.errored = keep(history.errored, evidence, past)
        elif outcome == "blocked":
            history.blocked = keep(history.blocked, evidence, past)

    def _check(self, time: int, ctx: AgentContext, *, acting: bool) -> None:
        """Judge every run at `time`, and make `check_at` exact."""
        liveness, limit = ctx.subject.liveness, _limit_ms(ctx)
        gone_after = limit + _abandon_ms(ctx)
        went_on = acting or (self.resting and not liveness.armed)
        self.doubted, self.check_at = False, NEVER
        for name, run in list(self.open.items()):
            if run.attended:
                if time < run.last + gone_after:
                    self._wake(run.last + gone_after, ctx)
                else:
                    stuck.close(self.open.pop(name), "abandoned", time, ctx)
            elif limit and time < run.last + limit:
                self._wake(run.last + limit, ctx)
            elif limit and (went_on or liveness.last_seen - run.last > limit / 2):
                self.hung[name] = self.open.pop(name)
                stuck.hangs(run, time, ctx)
            elif time < run.last + gone_after:
                self.doubted = bool(limit)
                self._wake(run.last + gone_after, ctx)
            elif limit and not liveness.dormancy:
                self.doubted = True  # It must hold the agent until that is found dormant.
            else:
                stuck.close(self.open.pop(name), "abandoned", time, ctx)
        for name, run in list(self.hung.items()):
            if time < run.last + gone_after:
                self._wake(run.last + gone_after, ctx)
            else:
                stuck.close(self.hung.pop(name), "abandoned", time, ctx)

    def _wake(self, time: int, ctx: AgentContext) -> None:
        if time < self.check_at:
            self.check_at = time
            ctx.wake(time)


def _limit_ms(ctx: AgentContext) -> int:
    return round(ctx.subject.liveness.limit_seconds(ctx.settings) * SECOND_MS)


def _abandon_ms(ctx: AgentContext) -> int:
    return round(ctx.settings.run_abandon_seconds * SECOND_MS)


def _earliest(events: list[Opened | None]) -> str | None:
    return format_time(min(each.time for each in events if each)) if events else None
