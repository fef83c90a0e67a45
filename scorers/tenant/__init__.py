"""The step for one tenant: its own actions, its agents' summaries, and the passing of time.

A tenant's events are judged by the clock alone: W and SWARM at the end of a minute in which
something changed, relevance and fitness at the end of each day. So history that arrives late
raises none of these for the past. Its tools and outages go by its agents' reports, as they come.
"""

import math
from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from typing import Self, cast

from msgspec import Struct, field, structs

from fleetpulse.schemas.actions import HarnessChange, Maturity, Project, Signals, TenantAction
from fleetpulse.schemas.events import Transition
from fleetpulse.schemas.settings.overrides import values_in
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS
from fleetpulse.scorers import relevance
from fleetpulse.scorers.concerns import OpenConcern, cards_at_issue, from_state, open_concerns
from fleetpulse.scorers.core.past import still_true
from fleetpulse.scorers.efs import Fitness
from fleetpulse.scorers.efs.dimensions import Ecosystem
from fleetpulse.scorers.efs.evidence import Evidence, ProjectFacts
from fleetpulse.scorers.incidents.outage import Outage
from fleetpulse.scorers.incidents.reports import CallReport, Report, StandingReport
from fleetpulse.scorers.incidents.tools import Tools
from fleetpulse.scorers.lifecycle import Lifecycle
from fleetpulse.scorers.maturity import Families
from fleetpulse.scorers.model import NEVER, Context, Subject, View
from fleetpulse.scorers.relevance import RelevanceCard, Standing, Yardstick, affinity
from fleetpulse.scorers.relevance.affinity import Recalculation, Situation
from fleetpulse.scorers.relevance.usage import Usage
from fleetpulse.scorers.swarm.regime import SwarmCard
from fleetpulse.scorers.tenant import totals as tenant_totals
from fleetpulse.scorers.tenant.cards import TENANT_MODELS, TenantCard
from fleetpulse.scorers.tenant.summary import Summary
from fleetpulse.scorers.tenant.totals import TenantSwarm
from fleetpulse.scorers.wscore import TenantWCard
from fleetpulse.scorers.wscore.episode import Episode

_DAYS_TO_EMPTY_WINDOWS = 130
_MAX_DAYS_TO_FADE = 3650


class TenantState(Subject, kw_only=True):
    open_day: int = 0
    """The next day whose end is to be judged."""
    rests_from: int = 0
    """The first day whose end need not be."""
    judge_at: int = NEVER
    episode: Episode = field(default_factory=Episode)
    project: ProjectFacts = field(default_factory=ProjectFacts)
    lifecycle: Lifecycle = field(default_factory=Lifecycle)
    recalculations: list[Recalculation] = field(default_factory=list)
    swarm: TenantSwarm = field(default_factory=TenantSwarm)
    evidence: Evidence = field(default_factory=Evidence)
    fitness: Fitness = field(default_factory=Fitness)
    families: Families = field(default_factory=Families)
    tools: Tools = field(default_factory=Tools)
    outage: Outage = field(default_factory=Outage)
    described_at: bytes = b""
    """When each fact of the project was last set."""

    def own_part(self) -> "TenantState":
        """What its own actions have made, and nothing that has come of its agents."""
        return TenantState(
            tenant=self.tenant,
            project=self.project,
            lifecycle=self.lifecycle,
            recalculations=self.recalculations,
            evidence=self.evidence,
            families=self.families,
            described_at=self.described_at,
        )


class Member(Struct, array_like=True, frozen=True, gc=False):
    """An agent as its tenant stores it, apart from `TenantState` so that neither grows large."""

    summary: Summary
    standing: Standing = Standing()


class Tenant:
    def __init__(self, state: TenantState, settings: ScoringSettings) -> None:
        self.state: TenantState = state
        self.settings = settings.of(state.tenant)
        self._everyone = settings
        """With the overrides of its agents."""
        self._days_to_rest = _days_to_rest(settings, state.tenant)
        self.members: dict[str, Member] = {}
        self.changed: set[str] = set()
        """Members that changed since whoever stores them last emptied this."""
        self.roster_changes = 0
        """Goes up when an agent joins or leaves the roster."""
        self._roster: dict[str, Usage] = {}
        self._totals = tenant_totals.Totals()

    def snapshot(self) -> Self:
        """A copy to read. It shares the members, which are replaced and never changed."""
        other = copy(self)
        other.state, other._totals = deepcopy((self.state, self._totals))
        other.members, other._roster = self.members.copy(), self._roster.copy()
        return other

    def restore(self, member: Member) -> None:
        summary = member.summary
        self.members[summary.agent] = member
        self._totals.add(summary, +1)
        if usage := summary.roster_usage:
            self._roster[summary.agent] = usage
        else:
            self._roster.pop(summary.agent, None)

    def update(self, summary: Summary) -> None:
        """Replace what is known of one agent. Call `notice` too, to have it judged."""
        member = self.members.get(summary.agent)
        if member:
            self._totals.add(member.summary, -1)
        listed = len(self._roster)
        self.restore(Member(summary, member.standing) if member else Member(summary))
        self.roster_changes += listed != len(self._roster)
        self.changed.add(summary.agent)

    def remove(self, agent: str) -> None:
        if member := self.members.pop(agent, None):
            self._totals.add(member.summary, -1)
            self.changed.add(agent)
            self._roster.pop(agent, None)
            self.roster_changes += 1

    def notice(self, now: int) -> None:
        """Something changed at `now`, by the clock: see that the minute and the day get judged."""
        state, today = self.state, now // DAY_MS
        state.judge_at = min(state.judge_at, (now // MINUTE_MS + 1) * MINUTE_MS)
        if state.open_day >= state.rests_from:
            state.open_day = max(state.open_day, today)
        state.rests_from = max(state.rests_from, today + self._days_to_rest)

    def apply(self, action: TenantAction) -> list[Transition]:
        state, ctx = self.state, self._context()
        match action:
            case Project():
                facts = ProjectFacts.__struct_fields__
                news, state.described_at = still_true(
                    action, facts, state.described_at, self.settings
                )
                state.project.update(news)
            case Signals():
                if cause := state.lifecycle.check(action, ctx):
                    state.recalculations.append(
                        Recalculation(cause, action.time, self._situation())
                    )
            case Maturity():
                state.families.assess(action, ctx)
            case HarnessChange():
                state.families.outdate(action, ctx)
            case _:
                state.evidence.apply(action, ctx)
        return ctx.out

    def take(self, reports: Iterable[Report]) -> list[Transition]:
        """Apply its agents' reports, which come once each and in order."""
        state, ctx = self.state, self._context()
        for report in reports:
            if isinstance(report, CallReport):
                state.tools.apply(report, ctx)
            elif isinstance(report, StandingReport):
                state.outage.apply(report, ctx)
            else:
                state.tools.forget(report.agent, report.time, ctx)
                state.outage.failures.pop(report.agent, None)
        return ctx.out

    def recalculate(self) -> list[Transition]:
        """Follow up each ET-01. Call it once the profiles sent before it have been summarised."""
        ctx = self._context()
        for recalculation in self.state.recalculations:
            affinity.announce(recalculation, self.roster(), self._everyone, ctx)
        self.state.recalculations.clear()
        return ctx.out

    @property
    def due(self) -> int:
        state = self.state
        low_until = state.episode.deadline(self.settings)
        return min(low_until, state.tools.check_at, state.judge_at, self._day_ends_at())

    def advance(self, until: int) -> list[Transition]:
        """Judge, in order, all that falls due at or before `until`."""
        state, ctx = self.state, self._context()
        while (time := self.due) <= until:
            if time == state.episode.deadline(self.settings):
                state.episode.expire(time, ctx)
            elif time == state.tools.check_at:
                state.tools.expire(time, ctx)
            elif time == state.judge_at:
                state.judge_at = NEVER
                state.episode.observe(self._totals.w.value, time, ctx)
                state.swarm.judge(self._totals, time, ctx)
            else:
                self._end_day(state.open_day, ctx)
                state.open_day += 1
                state.swarm.judge(self._totals, time, ctx)  # a day has left its window
        return ctx.out

    def roster(self) -> Mapping[str, Usage]:
        return self._roster

    def yardstick(self, today: int) -> Yardstick:
        return Yardstick.of(self.roster(), today, self._situation(), self.settings)

    def yardstick_of(self, agent: str, yardstick: Yardstick) -> Yardstick:
        """The tenant's, with that agent's own settings."""
        settings = self._everyone.of(self.state.tenant, agent)
        same = settings is yardstick.settings
        return yardstick if same else structs.replace(yardstick, settings=settings)

    def card(self, view: View) -> TenantCard:
        """The tenant's part of the scorecard, without its agents."""
        view = view.of(self.state.tenant)
        sections = {model.key: model.card(self, view) for model in TENANT_MODELS}
        found = open_concerns(TENANT_MODELS, sections, view, from_state(self.state, view))
        card = cast(TenantCard, {"concerns": [each.listed() for each in found], **sections})
        summaries = [member.summary for member in self.members.values()]
        card["dispatches"] = tenant_totals.dispatches(summaries, view.today)
        card["failing_pairs"] = tenant_totals.failing_pairs(summaries)
        return card

    def concerns(self, view: View) -> list[OpenConcern]:
        """The same as its card gives."""
        view = view.of(self.state.tenant)
        cards = cards_at_issue(((model, self) for model in TENANT_MODELS), view)
        return open_concerns(TENANT_MODELS, cards, view, from_state(self.state, view))

    def relevance_cards(self, view: View) -> dict[str, RelevanceCard]:
        yardstick = self.yardstick(view.today)
        roster = self.roster().items()
        return {name: self.yardstick_of(name, yardstick).card(usage) for name, usage in roster}

    def swarm_card(self, view: View) -> SwarmCard | None:
        return self.state.swarm.card(self._totals, view)

    def w_card(self, view: View) -> TenantWCard | None:
        totals = self._totals
        if (score := totals.w.value) is None:
            return None
        return {
            "score": score,
            "memory_w": totals.memory_w.value,
            "agents": totals.w.count,
            **self.state.episode.card(view.now),
        }

    def _end_day(self, day: int, ctx: Context) -> None:
        yardstick = self.yardstick(day)
        for name in sorted(self.members):
            member = self.members[name]
            if member.summary.first_seen // DAY_MS > day:
                continue
            own = self.yardstick_of(name, yardstick)
            about = ctx.about(name)
            about.settings = own.settings
            after = relevance.end_day(member.standing, member.summary, own, about)
            if after != member.standing:
                self.members[name] = Member(member.summary, after)
                self.changed.add(name)
        self.state.fitness.end_day(self.ecosystem(day), ctx)

    def ecosystem(self, today: int) -> Ecosystem:
        state = self.state
        return Ecosystem(
            today=today,
            evidence=state.evidence,
            project=state.project,
            last_change=state.lifecycle.history[-1] if state.lifecycle.history else None,
            everyone=[m.summary.usage for m in self.members.values() if m.summary.usage],
            roster=list(self.roster().values()),
            settings=self.settings,
        )

    def _day_ends_at(self) -> int:
        state = self.state
        return (state.open_day + 1) * DAY_MS if state.open_day < state.rests_from else NEVER

    def _situation(self) -> Situation:
        return Situation(self.state.lifecycle.phase, self.state.project.project_type)

    def _context(self) -> Context:
        return Context(self.state, None, self.settings, [])


def _days_to_rest(everyone: ScoringSettings, tenant: str) -> int:
    """This long after its last input a tenant's days are all alike, and need no judging."""
    settings = everyone.of(tenant)
    rates = values_in(everyone.overrides, tenant, "rs_freshness_per_day")
    fades_in = 100 / min(filter(None, [settings.rs_freshness_per_day, *rates]), default=math.inf)
    fades_in = max(fades_in, settings.efs_fade_days + 7)  # and a week, for its trend
    return max(_DAYS_TO_EMPTY_WINDOWS, math.ceil(min(fades_in, _MAX_DAYS_TO_FADE)) + 2)
