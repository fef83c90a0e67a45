"""The time: this machine's, or in a worker the broker's, so that all workers agree."""

import time
from collections.abc import Callable

TOLERANCE_MS = 1000


class Clock:
    """The wall clock, until it is first `set`. From then on, only `set` makes it jump."""

    def __init__(
        self,
        wall_ns: Callable[[], int] = time.time_ns,
        monotonic_ns: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        self._wall_ns, self._monotonic_ns = wall_ns, monotonic_ns
        self._epoch: int | None = None
        """What to add to the monotonic clock."""
        self._wall_epoch = 0

    def now_ms(self) -> int:
        """Milliseconds since the epoch."""
        if self._epoch is None:
            return self._wall_ns() // 1_000_000
        return (self._monotonic_ns() + self._epoch) // 1_000_000

    def seconds(self) -> float:
        """For intervals: it never jumps."""
        return self._monotonic_ns() / 1e9

    def ms_at(self, seconds: float) -> int:
        """The time at an earlier reading of `seconds`, as it is known now."""
        return self.now_ms() - round((self.seconds() - seconds) * 1000)

    @property
    def is_set(self) -> bool:
        return self._epoch is not None

    @property
    def wall_lead_ms(self) -> int:
        """How far the wall clock is ahead of this one."""
        lead = self._wall_ns() // 1_000_000 - self.now_ms()
        return lead if abs(lead) > TOLERANCE_MS else 0

    def wall_stepped(self) -> bool:
        """Since the last call. Either it was set, or the machine slept."""
        before, self._wall_epoch = self._wall_epoch, self._wall_ns() - self._monotonic_ns()
        return abs(self._wall_epoch - before) > TOLERANCE_MS * 1_000_000

    def set(self, reference_ms: int | None, age_ms: int = 0) -> int:
        """To a reference that is up to `age_ms` old. Return how far the clock moved.

        The wall clock's time is kept if it agrees or there is no reference, or else this clock's.
        """
        before, now = self.now_ms(), self._wall_ns() // 1_000_000
        if reference_ms is not None:
            near = range(reference_ms - TOLERANCE_MS, reference_ms + max(age_ms, TOLERANCE_MS) + 1)
            now = next((each for each in (now, before) if each in near), reference_ms)
        if self._epoch is None or abs(now - before) > 1:
            self._epoch = now * 1_000_000 - self._monotonic_ns()
        return now - before


CLOCK = Clock()
now_ms = CLOCK.now_ms
