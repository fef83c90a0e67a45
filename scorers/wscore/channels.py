"""The four channels of W, and the value from 0 to 1 that an action gives one of them."""

from msgspec import Struct

from fleetpulse.schemas.actions import Decision, Dispatch, MemoryWrite, Receipt, Task
from fleetpulse.schemas.settings.scoring import ScoringSettings

CHANNELS = ("gate", "memory", "audit", "decision")

Scored = Task | Dispatch | MemoryWrite | Receipt | Decision


class Channel(Struct, array_like=True, gc=False):
    """An exponentially weighted mean that starts from one imagined action worth 0.5."""

    total: float = 0.0
    weight: float = 0.0
    actions: int = 0
    newest: int = 0

    @property
    def value(self) -> float:
        return (self.total + 0.5) / (self.weight + 1)


def task_value(task: Task, settings: ScoringSettings) -> float:
    match task.verdict:
        case "green":
            base = 1.0
        case "yellow":
            base = settings.w_yellow
        case "reshape":
            base = settings.w_reshape
        case "blocked":
            return 0.0
    return (
        base
        * settings.w_iteration_factor ** (task.iterations - 1)
        * settings.w_p0_factor**task.p0_blocks
    )


def dispatch_value(dispatch: Dispatch, settings: ScoringSettings) -> float | None:
    """None for a crash, which says nothing about the agent's judgement."""
    match dispatch.outcome:
        case "clean":
            return 1.0
        case "partial":
            return settings.w_partial
        case "blocked":
            return 0.0
    return None


def memory_value(write: MemoryWrite, settings: ScoringSettings) -> float:
    rules = settings.w_memory_rules
    kept = max(0, rules - len(set(write.rules_broken))) / rules if write.rules_broken else 1.0
    return kept * settings.w_flagged_factor if write.flagged else kept
