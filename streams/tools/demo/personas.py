"""The kinds of agent in a simulated fleet."""

from dataclasses import dataclass

from fleetpulse.schemas.vocabulary import Phase

Span = tuple[float, float]
"""A stretch of the history, whose start is 0 and whose end is 1."""

_NEVER: Span = (0, 0)
_QUALITY_IN_A_SLUMP = 0.2


@dataclass(frozen=True)
class Persona:
    name: str
    best_phase: Phase
    quality: float = 0.92
    """The chance that a piece of its work is good."""
    pace: float = 1.0
    """How busy it is, beside the others."""
    blocks: float = 0.0
    """The share of its dispatches that are blocked."""
    crashes: float = 0.0
    hangs: float = 0.0
    """The share of its days on which it stops without saying so."""
    slump: Span = _NEVER
    away: Span = _NEVER
    retires: bool = False
    """It says so when it goes away."""

    def quality_at(self, progress: float) -> float:
        return _QUALITY_IN_A_SLUMP if _within(progress, self.slump) else self.quality

    def is_away(self, progress: float) -> bool:
        return _within(progress, self.away)


# The most eventful come first, so that a small fleet has them too.
PERSONAS = (
    Persona("builder", "active_build", pace=1.5),
    Persona("migrator", "active_build", slump=(0.3, 0.6)),
    Persona("crawler", "active_build", hangs=0.08),
    Persona("deployer", "production", blocks=0.25),
    Persona("prototyper", "genesis", slump=(0.1, 1), away=(0.35, 1)),  # its low W lapses
    Persona("archivist", "maintenance", slump=(0.2, 0.5), away=(0.45, 0.75), retires=True),
    Persona("fuzzer", "stabilization", crashes=0.6),
    Persona("translator", "production", away=(0, 1)),  # has a profile and nothing else
    Persona("reviewer", "stabilization", quality=0.97),
    Persona("planner", "genesis", quality=0.85, pace=0.4),
    Persona("tester", "stabilization", slump=(0.7, 0.76)),
    Persona("scribe", "maintenance", pace=0.6, away=(0.55, 0.9)),
)


def _within(progress: float, span: Span) -> bool:
    return span[0] <= progress < span[1]
