"""How an agent is used and what it is for: the evidence that relevance is judged on."""

from functools import lru_cache
from typing import ClassVar

from msgspec import field, structs

from fleetpulse.schemas.actions import Dispatch, Feedback, Journal, Profile, SkillUpdate, Task
from fleetpulse.schemas.times import DAY_MS
from fleetpulse.scorers.core.days import MAX_WINDOW_DAYS, DayCounts
from fleetpulse.scorers.core.task_types import note_task_type, task_type_key
from fleetpulse.scorers.model import AgentModel, Context

REGULAR_USE = 5
_SENTIMENT_COLUMN = {"positive": 0, "neutral": 1, "negative": 2}


@lru_cache(maxsize=1024)
def _shared(number: int) -> int:
    """A fleet has few task types and days. Its agents share one object for each."""
    return number


class Usage(AgentModel):
    kinds: ClassVar = (Task, Dispatch, Feedback, Journal, SkillUpdate, Profile)

    invocations: DayCounts = field(default_factory=lambda: DayCounts(1))
    feedback: DayCounts = field(default_factory=lambda: DayCounts(len(_SENTIMENT_COLUMN)))
    """Positive, neutral and negative."""
    task_types: dict[int, int] = field(default_factory=dict)
    """The day of the last invocation of each type, by `task_type_key`."""
    journal_day: int | None = None
    skill_day: int | None = None
    profiled: bool = False
    dominant_phases: list[str] | None = None
    supporting_phases: list[str] | None = None
    type_affinity: dict[str, str] | None = None
    rare: bool = False
    """It has never been in regular use."""
    attended: bool = False
    """A person last invoked it, as they pleased."""

    def __post_init__(self) -> None:
        self.task_types = {_shared(key): _shared(day) for key, day in self.task_types.items()}

    @property
    def invoked_day(self) -> int | None:
        """The day of the newest invocation."""
        return self.invocations.newest if self.invocations.cells else None

    @property
    def is_missed(self) -> bool:
        """Whether it would mean anything if it went unused."""
        return self.profiled or not (self.rare or self.attended)

    def apply(
        self, action: Task | Dispatch | Feedback | Journal | SkillUpdate | Profile, ctx: Context
    ) -> None:
        day = action.time // DAY_MS
        if isinstance(action, (Task, Dispatch)):
            rare = self.rare or not self.invocations.cells
            self.invocations.add(day)
            self.rare = rare and self.invocations.total(day, MAX_WINDOW_DAYS) < REGULAR_USE
            self.attended = action.attended
            if action.task_type is not None:
                note_task_type(self.task_types, task_type_key(action.task_type), _shared(day), ctx)
        elif isinstance(action, Feedback):
            self.feedback.add(day, _SENTIMENT_COLUMN[action.sentiment])
        elif isinstance(action, Journal):
            self.journal_day = max(day, self.journal_day or 0)
        elif isinstance(action, SkillUpdate):
            self.skill_day = max(day, self.skill_day or 0)
        else:
            self._update_profile(action)

    def copy(self) -> "Usage":
        # `replace` runs `__post_init__`, which copies the task types.
        return structs.replace(
            self, invocations=self.invocations.copy(), feedback=self.feedback.copy()
        )

    def _update_profile(self, profile: Profile) -> None:
        self.profiled = True
        if profile.dominant_phases is not None:
            self.dominant_phases = sorted(set(profile.dominant_phases))
        if profile.supporting_phases is not None:
            self.supporting_phases = sorted(set(profile.supporting_phases))
        if profile.type_affinity is not None:
            self.type_affinity = {
                name.casefold(): level for name, level in profile.type_affinity.items()
            }
