"""An agent's open runs. It is idle only when the last of them has ended."""

from collections.abc import Hashable
from dataclasses import dataclass, field


@dataclass(slots=True)
class Presence:
    latest: int = 0
    """The time of the agent's newest action. A status older than this would be ignored."""
    open_runs: set[Hashable] = field(default_factory=set)

    def note(self, time: int, silence_ms: float) -> None:
        if 0 < silence_ms <= time - self.latest:
            # These runs were already reported as dormant, and may have crashed.
            self.open_runs.clear()
        self.latest = max(self.latest, time)
