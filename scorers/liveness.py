"""Dormancy: an agent that was at work and has gone quiet.

An agent's own action arms a timer. `status: idle` disarms it, so an agent that has finished
pages nobody. An action that names a run arms nothing: the run holds the agent while it is open.
"""

from collections.abc import Iterator
from typing import ClassVar, TypedDict

from fleetpulse.schemas.actions import (
    KINDS,
    AgentAction,
    Dispatch,
    Heartbeat,
    Journal,
    Profile,
    Status,
)
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import SECOND_MS, format_duration, format_time, parse_time
from fleetpulse.scorers.core.words import minute, moment
from fleetpulse.scorers.declaration import Alert, Case, Concern, Gauge, Model
from fleetpulse.scorers.model import NEVER, AgentModel, Context, Subject, View

OWN_KINDS = tuple(kind for kind in KINDS.values() if issubclass(kind, AgentAction) and kind.own)
RACE_MS = 500
"""Heartbeats come from a thread or a host of their own. One this soon after a stop is stale."""
_NO_STOP = -RACE_MS


class LivenessFigures(TypedDict):
    state: str
    armed: bool
    last_seen_ms: int | None


class LivenessCard(TypedDict):
    state: str
    last_seen: str | None


class Liveness(AgentModel):
    kinds: ClassVar = (*OWN_KINDS, Profile)

    last_seen: int = -1
    armed: bool = False
    retired: bool = False
    dormancy: str | None = None
    """The id of the `agent.dormant` event that is still open."""
    silence_seconds: float | None = None
    """This agent's own limit, from its profile."""
    limit_set_at: int = 0
    in_run: bool = False
    """It has a run that is open, and neither hung nor attended. `Runs` keeps this."""
    stopped_at: int = _NO_STOP
    """When it said that it was idle or retired, unless it has done more than beat since."""
    beating_since: int = NEVER
    """Its last action that was no heartbeat, if heartbeats have followed."""

    @property
    def state(self) -> str:
        if self.retired:
            return "retired"
        if self.dormancy:
            return "dormant"
        return "active" if self.armed or self.in_run else "idle"

    def limit_seconds(self, settings: ScoringSettings) -> float:
        """How long this agent may be silent; 0 if for ever."""
        return settings.silence_seconds if self.silence_seconds is None else self.silence_seconds

    def apply(self, action: AgentAction, ctx: Context) -> None:
        if type(action) is Profile:
            self._set_limit(action, ctx)
            return
        time, before, was_armed = action.time, self.last_seen, self.armed
        if time >= before:
            self.last_seen = time
        elif not self._lost_race(action):
            return
        if type(action) is Heartbeat:
            if self.beating_since == NEVER:
                self.beating_since = before
        else:
            self.stopped_at, self.beating_since = _NO_STOP, NEVER
        if type(action) is Status:
            self.armed = action.state == "working" and (was_armed or action.run is None)
            self.retired = action.state == "retired"
            if action.state != "working":
                self.stopped_at = time
        elif (self.retired or not was_armed) and time >= self.stopped_at + RACE_MS:
            if self.retired:
                self.retired = False
            # These two say that work has ended, not that more is coming.
            if action.run is None and type(action) is not Dispatch and type(action) is not Journal:
                self.armed = True
        if ctx.retired and not self.retired:
            ctx.retired = False
        if self.dormancy and time > before:
            self._resume(time, before, "retired" if self.retired else "is back", ctx)
        if self.armed and not was_armed:
            ctx.wake(self.deadline(ctx.settings))
            if not self.in_run:
                ctx.started(time, time)

    def deadline(self, settings: ScoringSettings) -> int:
        limit = self.limit_seconds(settings)
        if not (self.armed or self.in_run) or self.dormancy or not limit:
            return NEVER
        return max(self.last_seen + round(limit * SECOND_MS), self.limit_set_at)

    def expire(self, time: int, ctx: Context) -> None:
        silence = (time - self.last_seen) / SECOND_MS
        self.dormancy = ctx.emit(
            "agent.dormant",
            time,
            f"{ctx.name} has been silent for {format_duration(silence)}",
            change=("active", "dormant"),
            value=silence,
            details={"last_seen": format_time(self.last_seen)},
        )

    def belies(self, subject: Subject, settings: ScoringSettings) -> bool:
        """Format 2 does not say when it fell dormant, so `rejudge` has to go by the present."""
        return self._is_excused(subject.fired_at.get("agent.dormant", 0), settings)

    def rejudge(self, time: int, ctx: Context) -> None:
        time = max(time, ctx.subject.fired_at.get("agent.dormant", 0))
        if self._is_excused(time, ctx.settings):
            change = "raised" if ctx.settings.silence_seconds else "turned off"
            self._resume(time, self.last_seen, f"had its silence limit {change}", ctx)
        elif self.silence_seconds is None and self.deadline(ctx.settings) < time:
            self.limit_set_at = time  # Dated back, its dormancy would be taken for an import's.

    def expected(self, settings: ScoringSettings) -> bool:
        """One that may be silent for ever must not dilute the share that has fallen silent."""
        at_work = self.armed or self.in_run or self.dormancy is not None
        return at_work and self.limit_seconds(settings) > 0

    def figures(self, view: View) -> LivenessFigures:
        seen = self.last_seen if self.last_seen >= 0 else None
        return {"state": self.state, "armed": self.expected(view.settings), "last_seen_ms": seen}

    def card(self, view: View | None = None) -> LivenessCard:
        last_seen = format_time(self.last_seen) if self.last_seen >= 0 else None
        return {"state": self.state, "last_seen": last_seen}

    def _is_excused(self, time: int, settings: ScoringSettings) -> bool:
        """It is dormant, though at `time` the limit that is set for it had not run out."""
        over = 0 < round(settings.silence_seconds * SECOND_MS) <= time - self.last_seen
        return self.dormancy is not None and self.silence_seconds is None and not over

    def _lost_race(self, action: AgentAction) -> bool:
        """It is a stop, and only heartbeats that are stale beside it have a later time."""
        stops = type(action) is Status and action.state != "working"
        recent = action.time >= self.beating_since and action.time > self.last_seen - RACE_MS
        return stops and recent and not self.dormancy

    def _set_limit(self, profile: Profile, ctx: Context) -> None:
        if profile.silence_seconds is None:
            return
        self.silence_seconds, self.limit_set_at = profile.silence_seconds, profile.time
        if self.dormancy and not profile.silence_seconds:
            time = max(profile.time, self.last_seen)
            self._resume(time, self.last_seen, "had its silence limit turned off", ctx)
        ctx.wake(self.deadline(ctx.settings))

    def _resume(self, time: int, silent_since: int, what: str, ctx: Context) -> None:
        dormancy, self.dormancy = self.dormancy, None
        silence = (time - silent_since) / SECOND_MS
        ctx.emit(
            "agent.resumed",
            time,
            f"{ctx.name} {what} after {format_duration(silence)} of silence",
            change=("dormant", self.state),
            value=silence,
            resolves=dormancy,
        )
        ctx.wake(self.deadline(ctx.settings))


def _silences(card: LivenessCard, view: View) -> Iterator[Case]:
    if seen := card["last_seen"]:
        since = parse_time(seen)
        silence = format_duration(max(0, view.now - since) / SECOND_MS)
        yield Case(-since, f"silent for {silence}, since {minute(seen)}")


def is_mass_dormancy(dormant: int, armed: int) -> bool:
    return dormant >= MASS_AGENTS and dormant >= MASS_SHARE * armed


MASS_AGENTS, MASS_SHARE = 5, 0.5
MASS_DORMANCY = Alert(
    "FleetpulseMassDormancy",
    "Much of a fleet has gone silent.",
    "{count} agents of {tenant} are silent, which is at least half of those that should be "
    "working.",
    severity="critical",
    keep_firing_minutes=1,  # Agents come back one by one, and stay muted meanwhile.
)
"""Counted over a tenant's agents, so it has a rule of its own and no concern."""

_DORMANT = Gauge[LivenessFigures](
    "dormant", "1 from agent.dormant until agent.resumed.", lambda f, _: f["state"] == "dormant"
)
DORMANT = Concern[LivenessFigures, LivenessCard](
    name="agent.dormant",
    title="Dormant",
    urgency="bad",
    when=[_DORMANT.is_on()],
    cases=_silences,
    next_step="See whether the process is stuck or gone. If it had finished, have it report idle.",
    alert=Alert(
        "FleetpulseAgentDormant",
        "An agent has gone silent.",
        "{who} should be working, but has sent nothing for longer than it is allowed to.",
        inhibited_by=MASS_DORMANCY,
    ),
    badge="dormant",
    brief=lambda c, _: f"has been silent since {moment(parse_time(c['last_seen']))}",
)
MODEL = Model[Liveness, LivenessFigures, LivenessCard](
    key="liveness",
    card=Liveness.card,
    figures=Liveness.figures,
    gauges=[
        _DORMANT,
        Gauge(
            "armed",
            "1 while the agent is expected to act, dormant or not.",
            lambda f, _: f["armed"],
        ),
        Gauge(
            "last_seen_timestamp_seconds",
            "The time of the agent's newest own action.",
            lambda f, _: f["last_seen_ms"] and f["last_seen_ms"] / SECOND_MS,
        ),
    ],
    concerns=[DORMANT],
    rule_group="dormancy",
)
