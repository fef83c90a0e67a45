"""What one contender did in its measured stretch."""

from dataclasses import dataclass

from benchmarks.workload import Tally
from fleetpulse.streams.errors import Failure


@dataclass(frozen=True)
class Result:
    label: str
    cpu_seconds: float
    wall_seconds: float
    changelog_records: int
    done: Tally
    """By the contender's own account."""
    expected: Tally
    """By the pure step."""

    @property
    def rate(self) -> float:
        # CPU time comes in ticks, and a tiny stretch may not fill one.
        return self.done.actions / max(self.cpu_seconds, 0.01)

    def check(self) -> None:
        """Raise `Failure` unless the contender really did the work."""
        done, expected = self.done, self.expected
        for what, found, wanted in (
            ("actions", done.actions, expected.actions),
            ("transitions", done.transitions, expected.transitions),
            ("agents", len(done.w), len(expected.w)),
            *((f"W of {key}", done.w.get(key), w) for key, w in expected.w.items()),
        ):
            if found != wanted:
                raise Failure(f"{self.label}: {what}: {found}, but the pure step has {wanted}.")
        if not self.changelog_records:
            raise Failure(f"{self.label} stored no state.")
