"""Whether an agent still has a run going, which one run's end cannot tell."""

from collections.abc import Hashable
from dataclasses import dataclass, field


@dataclass(slots=True)
class Presence:
    latest: int = 0
    """The time of the agent's newest action. A status older than this would be ignored."""
    open_runs: set[Hashable] = field(default_factory=set)

    def note(self, time: int, silence_ms: float) -> None:
        if 0 < silence_ms <= time - self.latest:
            # They have been reported as dormant. A run that crashed must not page for ever.
            self.open_runs.clear()
        self.latest = max(self.latest, time)
