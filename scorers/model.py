"""What a model is given, and what it gives back."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct, field, json

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.events import Transition, TransitionType
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.incidents.citing import CITED
from fleetpulse.scorers.incidents.evidence import Changed, EvidenceCard, keep
from fleetpulse.scorers.incidents.reports import MAX_REPORTS, Report
from fleetpulse.scorers.incidents.run import Run, evidence_of

if TYPE_CHECKING:
    from fleetpulse.scorers.agent import AgentState

NEVER = 2**62
"""The deadline of something that is not waiting."""

Card = dict[str, Any]
"""Any JSON object. Each model's own card is a typed dict."""


class Subject(Struct, kw_only=True, omit_defaults=True):
    """What the states of an agent and of a tenant have in common."""

    tenant: str
    due: int = 0
    """No deadline falls before this. Models lower it; it is made exact when it is reached."""
    fired: dict[str, int] = field(default_factory=dict)
    """How many events of each type there have been, which tells like events apart."""
    fired_at: dict[str, int] = field(default_factory=dict)
    """When the last event of each type opened something."""
    overflow: dict[str, int] = field(default_factory=dict)
    """What did not fit each cap, until whoever drives the step has counted and emptied it."""

    def cite(self, name: str, settings: ScoringSettings) -> list[EvidenceCard]:
        """The runs behind an event or a concern."""
        return []

    def changed(self, results: int) -> Changed:
        return {}


class Context(Struct, gc=False):
    """A model's view of the world during one step: the settings, and a way to speak."""

    subject: Subject
    agent: str | None
    settings: ScoringSettings
    out: list[Transition]
    retired: bool = False
    """The agent was retired before this step and still is, so it raises nothing."""

    @property
    def name(self) -> str:
        """The subject, as a summary calls it."""
        return f"Tenant {self.subject.tenant}" if self.agent is None else self.agent

    def about(self, agent: str) -> "Context":
        """The same step, for an event that a tenant raises about one of its agents."""
        return Context(self.subject, agent, self.settings, self.out)

    def wake(self, time: int) -> None:
        """Say that a deadline may now fall as early as `time`."""
        if time < self.subject.due:
            self.subject.due = time

    def overflow(self, cap: str) -> None:
        """Say that something did not fit the setting `cap`."""
        counts = self.subject.overflow
        counts[cap] = counts.get(cap, 0) + 1

    def changed(self, results: int = 0) -> Changed:
        """The model or version that came into use about so many results ago."""
        return self.subject.changed(results)

    def started(self, start: int, time: int) -> None:
        """Say that the agent began work at `start`, as an action at `time` shows."""

    def blame(self, action: AgentAction) -> None:
        """Say that this action weighs on W."""

    def emit(
        self,
        type: TransitionType,
        time: int,
        summary: str,
        *,
        change: tuple[str | None, str | None] = (None, None),
        value: float | None = None,
        trigger: str | None = None,
        resolves: str | None = None,
        details: Mapping[str, object] | None = None,
    ) -> str:
        """Raise a transition, and return its id. `change` is its from and to."""
        subject = self.subject
        place = subject.fired.get(type, 0)
        identity = json.encode([type, subject.tenant, self.agent, time, place])
        event_id = blake2b(identity, digest_size=16).hexdigest()
        if not self.retired:
            subject.fired[type] = place + 1
            if not resolves:
                subject.fired_at[type] = time
            if type in CITED:
                evidence = subject.cite(type, self.settings)
                cited = {"evidence": evidence, "changed": self.changed(CITED[type])}
                details = {**cited, **(details or {})}
            self.out.append(
                Transition(
                    id=event_id,
                    time=time,
                    type=type,
                    tenant=subject.tenant,
                    agent=self.agent,
                    from_=change[0],
                    to=change[1],
                    value=value,
                    trigger=trigger,
                    resolves=resolves,
                    summary=summary,
                    details=dict(details or {}),
                )
            )
        return event_id


class AgentContext(Context, gc=False):
    """The same for an agent's model, which may read the rest of the agent."""

    subject: "AgentState"
    run: Run | None = None
    """The run that the action belongs to, if it is followed."""
    past: bool = False
    """The action is history beside the agent's newest. It may still be a model's newest."""

    def changed(self, results: int = 0) -> Changed:
        return {} if self.past else self.subject.changed(results)

    def started(self, start: int, time: int) -> None:
        self.subject.started(start, time, self)

    def blame(self, action: AgentAction) -> None:
        history = self.subject.history
        history.poor = keep(history.poor, evidence_of(action, self.run), self.past)

    def report(self, report: Report) -> None:
        """Tell the tenant."""
        reports = self.subject.reports
        if reports.size < MAX_REPORTS:
            reports.add(report)
        else:
            self.overflow("max_reports")


class View(Struct, frozen=True):
    """The moment at which scores are read."""

    now: int
    settings: ScoringSettings
    days: int | None = None
    """The window of calibration and the failing pairs; None for all time."""

    @property
    def today(self) -> int:
        return self.now // DAY_MS

    def of(self, tenant: str, agent: str | None = None) -> "View":
        """With that tenant's or agent's own settings."""
        if not self.settings.overrides:
            return self
        return View(self.now, self.settings.of(tenant, agent), self.days)


class AgentModel(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One model's state for one agent. Its fields are stored, so add them only with defaults."""

    kinds: ClassVar[tuple[type[AgentAction], ...]] = ()
    """The actions that it is given, in arrival order. Where order matters, see `core.past`."""
    learns_from_imports: ClassVar[bool] = False
    """Its deadlines follow its own last action, so they wait for an import that may move them."""

    def apply(self, action: Any, ctx: AgentContext) -> None:
        """Take in one action. A model that brings a deadline nearer calls `ctx.wake`."""
        raise NotImplementedError

    def deadline(self, settings: ScoringSettings) -> int:
        """When `expire` is next to be called."""
        return NEVER

    def expire(self, time: int, ctx: AgentContext) -> None:
        """The deadline has come. Afterwards it must be later, or another."""

    def belies(self, subject: Subject, settings: ScoringSettings) -> bool:
        """Whether these settings might have left other events open than its own did."""
        return False

    def rejudge(self, time: int, ctx: AgentContext) -> None:
        """The settings are new: open and close what they call for at `time`."""

    def retire(self, time: int, ctx: AgentContext) -> None:
        """The agent is out of service: close what is open. It may be called again."""

    @property
    def open_event(self) -> str | None:
        """The id of an event that `retire` leaves open."""
        return None

    def end_import(self) -> None:
        """No history has come for a while: drop what was kept to follow it."""
