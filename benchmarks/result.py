"""What one contender did in its measured stretch."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.workload import Tally
from fleetpulse.streams.errors import Failure

_W_TOLERANCE = 1e-9  # Java's pow() may differ from Python's in the last digit


@dataclass(frozen=True)
class Result:
    cpu_seconds: float
    wall_seconds: float
    done: Tally
    """By the contender's own account."""
    expected: Tally
    """By the pure step."""
    changelog_bytes: int | None = None
    checkpoint_gap_seconds: float | None = None

    @property
    def rate(self) -> float:
        # CPU time comes in ticks, and a tiny stretch may not fill one.
        return self.done.actions / max(self.cpu_seconds, 0.01)

    def check(self) -> None:
        """Raise `Failure` unless the contender really did the work."""
        for what, found, wanted in self._comparisons():
            if found != wanted and not (found and wanted and abs(found - wanted) < _W_TOLERANCE):
                raise Failure(f"{what}: {found}, but the pure step has {wanted}.\n{self}")
        if self.changelog_bytes == 0:
            raise Failure("It stored no state.")

    def __str__(self) -> str:
        return f"{self.rate:,.0f} actions per CPU-second"

    def _comparisons(self) -> Iterator[tuple[str, float | None, float | None]]:
        done, expected = self.done, self.expected
        yield "Actions", done.actions, expected.actions
        for key, w in (expected.w or {}).items():
            if done.w is not None:
                yield f"W of {key}", done.w.get(key), w
            if done.transitions is not None and expected.transitions is not None:
                yield f"Transitions of {key}", done.transitions[key], expected.transitions[key]
