"""Whether an answer's figures are old or incomplete, and the true reason."""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict

from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.engine.timekeeper import DISCONNECTED_SECONDS
from fleetpulse.streams.serve.readmodel.store import LeaseState
from fleetpulse.streams.stages.local_state import LocalState

LAG_SECONDS = 15
"""Longer than an ordinary rebalance and the wait for the next write to Redis together."""
COPY_SECONDS = 60
"""How far a busy worker's cards in Redis may trail its scoring before that is worth saying."""
# An idle partition is restored with the clock of its last checkpoint, which may be minutes old.
_FIRST_WATERMARK_SECONDS = 5

Cause = Literal["kafka", "lag", "loading", "obstacle"]

_KAFKA = "Kafka does not answer this worker, so it scores nothing."
_LOADING = "This worker is loading its state from Kafka."
_REPLAYING = "This worker has loaded its state, and is catching up on the actions since."
_BEHIND = "Scoring is behind: not all that was sent has been read from Kafka yet."
_SILENT = "Another worker has stopped reporting: it is frozen, dead or cut off from Redis."
_COPYING = "A worker is too busy to keep its cards in Redis up to date."


class Stale(TypedDict):
    cause: Cause
    reason: str
    age_seconds: float | None
    """None if the worker has no figures at all, or cannot tell how old they are."""


class Freshness(NamedTuple):
    stale: Stale | None = None
    partial_reason: str | None = None


def of_local(local_state: LocalState, redis_works: bool) -> Freshness:
    now, seconds = now_ms(), time.monotonic()
    ages = (_age(now, clock, seconds - loaded_at) for clock, loaded_at in local_state.clocks)
    stale = _stale(local_state, max(ages, default=None), _BEHIND)
    if stale is None and local_state.replaying:  # Its state is older than its clock says.
        stale = Stale(cause="loading", reason=_REPLAYING, age_seconds=None)
    return Freshness(
        stale, None if local_state.complete else _why_partial(local_state, redis_works)
    )


def of_redis(local_state: LocalState, leases: Sequence[LeaseState]) -> Freshness:
    now = now_ms()
    age, oldest = max((_age(now, each.clock, each.held_seconds), each) for each in leases)
    stale = _stale(local_state, age, _SILENT if oldest.silent_seconds > age / 2 else _BEHIND)
    # A large tenant's card is slow by design, so only the agents' cards count here.
    copy_age = max(_age(now, e.copied, e.held_seconds) for e in leases if e.kind == "agent")
    if stale is None and copy_age > COPY_SECONDS:
        stale = Stale(cause="lag", reason=_COPYING, age_seconds=copy_age)
    return Freshness(stale)


def _age(now: int, clock: int, held_seconds: float) -> float:
    return 0 if held_seconds < _FIRST_WATERMARK_SECONDS else max(0, now - clock) / SECOND_MS


def _stale(local_state: LocalState, age: float | None, why_behind: str) -> Stale | None:
    """A rebalance makes nothing stale while the figures are fresh. A lost broker does at once."""
    cause, reason = _own_trouble(local_state) or ("lag", why_behind)
    if reason == _LOADING and why_behind == _SILENT:  # The rebalance waits for that worker.
        cause, reason = "lag", _SILENT
    if age is None:
        holds = cause != "lag"
    else:
        holds = age > (DISCONNECTED_SECONDS if cause == "kafka" else LAG_SECONDS)
    return Stale(cause=cause, reason=reason, age_seconds=age) if holds else None


def _own_trouble(local_state: LocalState) -> tuple[Cause, str] | None:
    if local_state.ready:
        return ("loading", _REPLAYING) if local_state.replaying else None
    engine, obstacle = local_state.engine, local_state.in_the_way
    if not (engine and engine.connected) and (obstacle or local_state.partitions):
        return "kafka", obstacle or _KAFKA
    return ("obstacle", obstacle) if obstacle else ("loading", _LOADING)


def _why_partial(local_state: LocalState, redis_works: bool) -> str:
    if not local_state.partitions and not local_state.ready:
        return "This worker has not loaded its state from Kafka yet."
    part = "This worker holds only part of the fleet"
    if not local_state.settings.redis:
        return f"{part}, and no Redis is set to give it the rest."
    if not redis_works:
        return f"{part}, and cannot use Redis, which has the rest."
    return f"{part}, and the worker that holds the rest has not written it to Redis."
