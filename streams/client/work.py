"""A piece of work, from `working` to its outcome."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Self

from fleetpulse.schemas.validation import clean_name
from fleetpulse.schemas.vocabulary import Outcome
from fleetpulse.streams.client.checking import check

Report = Callable[[Mapping[str, object]], None]


class Workload:
    """The pieces of work that each agent has open in this process."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self._open: Counter[tuple[str, ...]] = Counter()
        # Held while reporting too, or one thread's `idle` could pass another's `working`.
        self._lock = threading.RLock()

    def begin(self, who: Mapping[str, object]) -> None:
        with self._lock:
            self._open[_identity(who)] += 1
            self.report({**who, "kind": "status", "state": "working"})

    def end(self, who: Mapping[str, object]) -> None:
        agent = _identity(who)
        with self._lock:
            self._open[agent] -= 1
            if not self._open[agent]:
                del self._open[agent]
                self.report({**who, "kind": "status", "state": "idle"})


def _identity(who: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(clean_name(str(who[name])) for name in ("tenant", "agent"))


class Work:
    """What `Client.work` returns. Use it once, in `with` or `async with`; neither waits."""

    def __init__(
        self,
        workload: Workload,
        who: Mapping[str, object],
        about: Mapping[str, object],
        heartbeat_seconds: float,
    ) -> None:
        self._workload, self._who = workload, who
        self._heartbeat_seconds = heartbeat_seconds
        self._dispatch = {**who, **about, "kind": "dispatch"}
        self._started = self._last_beat = 0.0
        self._open = False
        self._pid = os.getpid()
        self.set_outcome("clean")

    def progress(self) -> None:
        """Say that the work has moved on. Nothing else sends a heartbeat, so a hang shows."""
        now = time.monotonic()
        # A late heartbeat after `idle` would start the silence timer again.
        if self._open and now - self._last_beat >= self._heartbeat_seconds:
            self._last_beat = now
            self._workload.report({**self._who, "kind": "heartbeat"})

    def set_outcome(self, outcome: Outcome, reason: str | None = None) -> None:
        """Choose what is reported at the end, unless an exception makes that `errored`."""
        dispatch = {**self._dispatch, "outcome": outcome, "reason": reason}
        check(dispatch)  # A mistake raises here, and not when the block is left.
        self._dispatch = dispatch

    def __enter__(self) -> Self:
        if self._started:
            raise RuntimeError("A Work is used once: call Client.work for each piece.")
        self._started = self._last_beat = time.monotonic()
        self._open = True
        self._workload.begin(self._who)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._open = False
        if os.getpid() != self._pid:  # A forked child is leaving its parent's block.
            return
        dispatch = {**self._dispatch, "duration_ms": int((time.monotonic() - self._started) * 1000)}
        if error_type:
            # The message may quote a prompt or a secret.
            dispatch.update(outcome="errored", reason=error_type.__name__)
        try:
            self._workload.report(dispatch)
        finally:
            self._workload.end(self._who)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.__exit__(error_type)
