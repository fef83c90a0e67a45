"""`agent.overdue`: an idle agent did not start when it should have."""

from typing import ClassVar, TypedDict

from msgspec import field

from fleetpulse.schemas.actions import Dispatch, Profile, Status
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import SECOND_MS, format_duration, format_time
from fleetpulse.scorers.incidents.rhythm import Rhythm
from fleetpulse.scorers.model import NEVER, AgentContext, AgentModel, View

_LEEWAY = 1.5
"""Periods from the last start or end. A run may be seen only when it ends."""


class ScheduleFigures(TypedDict):
    overdue: bool


class ScheduleCard(ScheduleFigures):
    every_seconds: float | None
    learnt: bool
    last_start: str | None


class Schedule(AgentModel):
    kinds: ClassVar = (Dispatch, Status, Profile)

    every_seconds: float | None = None
    """From its profile. Without one, it goes by its rhythm."""
    rhythm: Rhythm = field(default_factory=Rhythm)
    start: int = -1
    seen: int = -1
    """The last start, end of work, or new `every_seconds`."""
    begun: bool = False
    """The next dispatch belongs to a start that has been counted."""
    late_at: int = NEVER
    opened: str | None = None

    @property
    def period_seconds(self) -> float | None:
        if self.every_seconds is None:
            return self.rhythm.period / SECOND_MS if self.rhythm.kept else None
        return self.every_seconds or None

    def started(self, start: int, time: int, ctx: AgentContext) -> None:
        """Work began at `start`, as an action at `time` shows."""
        if self.opened and time > self.seen:
            self._close(f"{ctx.name} has started again", "started", time, ctx)
        start = max(start, 0)
        self.rhythm.note(start)
        self.start, self.begun = max(self.start, start), True
        self._plan(time, ctx)

    def apply(self, action: Dispatch | Status | Profile, ctx: AgentContext) -> None:
        time = action.time
        if ctx.past and not isinstance(action, Profile):
            return
        if action.attended:
            self.rhythm = Rhythm()  # A person's habits are no schedule.
        if isinstance(action, Dispatch):
            if not (self.begun or action.run):
                self.started(time - (action.duration_ms or 0), time, ctx)
            self.begun = False
            self._plan(time, ctx)
        elif isinstance(action, Profile):
            if action.every_seconds not in (None, self.every_seconds):
                if self.opened:
                    self._close(f"{ctx.name} has a new schedule", "rescheduled", time, ctx)
                self.every_seconds = action.every_seconds
                self._plan(time, ctx)
        # An agent that only keeps saying `idle` is still expected to start.
        elif action.state == "idle" and (self.begun or self.late_at == NEVER):
            self.begun = False
            self._plan(time, ctx)

    def deadline(self, settings: ScoringSettings) -> int:
        return NEVER if self.opened else self.late_at

    def expire(self, time: int, ctx: AgentContext) -> None:
        self.late_at = NEVER
        # One that is at work is watched by its silence limit, until it ends that work.
        if ctx.subject.liveness.state == "idle" and (period := self.period_seconds):
            waited = (time - (self.seen if self.start < 0 else self.start)) / SECOND_MS
            self.opened = ctx.emit(
                "agent.overdue",
                time,
                f"{ctx.name} has not started for {format_duration(waited)}, "
                f"and {expectation(period, self.every_seconds is None)}",
                change=("on_time", "overdue"),
                value=waited,
                details={"every_seconds": period, "learnt": self.every_seconds is None},
            )

    def retire(self, time: int, ctx: AgentContext) -> None:
        if self.opened:
            self._close(f"{ctx.name} is no longer expected: it has retired", "retired", time, ctx)
        self.rhythm, self.late_at = Rhythm(), NEVER

    def figures(self, view: View) -> ScheduleFigures | None:
        return {"overdue": bool(self.opened)} if self.opened or self.period_seconds else None

    def card(self, view: View) -> ScheduleCard:
        return {
            "overdue": bool(self.opened),
            "every_seconds": self.period_seconds,
            "learnt": self.every_seconds is None and self.rhythm.kept,
            "last_start": format_time(self.start) if self.start >= 0 else None,
        }

    def _plan(self, time: int, ctx: AgentContext) -> None:
        self.seen = max(self.seen, time)
        if not (period := self.period_seconds):
            self.late_at = NEVER
            return
        self.late_at = self.seen + round(_LEEWAY * period * SECOND_MS)
        if self.every_seconds is None:
            self.late_at = max(self.late_at, self.rhythm.late_at())
        ctx.wake(self.late_at)

    def _close(self, summary: str, why: str, time: int, ctx: AgentContext) -> None:
        opened, self.opened = self.opened, None
        ctx.emit(
            "agent.on_time",
            max(time, ctx.subject.fired_at["agent.overdue"]),
            summary,
            change=("overdue", "on_time"),
            resolves=opened,
            details={"reason": why},
        )


def expectation(period_seconds: float, learnt: bool) -> str:
    return (
        f"{'usually starts' if learnt else 'should start'} every {format_duration(period_seconds)}"
    )
