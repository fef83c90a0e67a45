"""What a model is given, and what it gives back."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any, ClassVar

from msgspec import Struct, field, json

from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.events import Transition, TransitionType
from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.schemas.times import DAY_MS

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
    overflow: dict[str, int] = field(default_factory=dict)
    """What did not fit each cap, until whoever drives the step has counted and emptied it."""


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


class View(Struct, frozen=True):
    """The moment at which scores are read."""

    now: int
    settings: ScoringSettings
    days: int | None = None
    """The window of calibration and the failing pairs; None for all time."""

    @property
    def today(self) -> int:
        return self.now // DAY_MS


class AgentModel(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One model's state for one agent. Its fields are stored, so add them only with defaults."""

    kinds: ClassVar[tuple[type[AgentAction], ...]] = ()
    """The actions that it is given, in arrival order."""

    def apply(self, action: Any, ctx: Context) -> None:
        """Take in one action. A model that brings a deadline nearer calls `ctx.wake`."""
        raise NotImplementedError

    def deadline(self, settings: ScoringSettings) -> int:
        """When `expire` is next to be called."""
        return NEVER

    def expire(self, time: int, ctx: Context) -> None:
        """The deadline has come. Afterwards it must be later, or another."""
