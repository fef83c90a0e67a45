"""Keeps Redis up with one stage's partitions, within a small share of the CPU.

Scoring only marks what changed and never waits for this. Under load the cards get older instead.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from typing import NoReturn
from uuid import uuid4

from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.serve.readmodel.changes import AgentChanges, Changes, TenantChanges
from fleetpulse.streams.serve.readmodel.recent import RecentTransitions
from fleetpulse.streams.serve.readmodel.store import (
    LAYOUT,
    Kind,
    PartitionWrites,
    RedisAway,
    Store,
    Write,
)
from fleetpulse.streams.serve.readmodel.throttle import CpuThrottle
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.local_state import LocalState
from fleetpulse.streams.stages.tenants import TenantPartition

log = logging.getLogger("fleetpulse.worker")

# Apart, so that a large tenant's costly card does not hold up its agents'.
_CPU_SHARE: dict[Kind, float] = {"agent": 0.035, "tenant": 0.015}
_BUILD_SECONDS = 0.01
_ROUND_SECONDS = 1.0
_RENEW_SECONDS = 2.5  # with nothing to write
_AFTER_FAULT_SECONDS = 60


class _Lease:
    """This worker's right to write for a partition, and how far it has got."""

    def __init__(
        self, changes: Changes, token: str, first: AsyncIterator[Write], clock: int
    ) -> None:
        self.token = token
        self.copied = self._began_at = clock
        """The partition's clock when the last whole pass began."""
        self.filling = True
        self._changes = changes
        self._pass: AsyncIterator[Write] | None = first

    @property
    def busy(self) -> bool:
        return self._pass is not None

    async def take(self, until: float, clock: int) -> list[Write]:
        """Writes, up to the end of a pass or that time."""
        if self._pass is None:
            self._pass, self._began_at = self._changes.writes(), clock
        writes = []
        async for write in self._pass:
            writes.append(write)
            if time.monotonic() > until:
                return writes
        self._pass, self.filling, self.copied = None, False, self._began_at
        return writes


class Publisher:
    def __init__(
        self, kind: Kind, local_state: LocalState, store: Store, recent: RecentTransitions
    ) -> None:
        self._kind, self._local_state, self._store, self._recent = kind, local_state, store, recent
        self._leases: dict[Partition, _Lease] = {}
        self._throttle = CpuThrottle(_CPU_SHARE[kind])
        self._renew_at = 0.0

    async def run(self) -> NoReturn:
        while True:
            pause = _ROUND_SECONDS
            try:
                await self.publish()
            except RedisAway:
                self._leases.clear()  # What it took is unknown, so all is written again.
            except Exception:
                log.exception("Could not write the cards to Redis.")
                self._leases.clear()
                pause = _AFTER_FAULT_SECONDS
            if any(lease.busy for lease in self._leases.values()):
                pause = min(pause, self._throttle.wait_seconds)
            await asyncio.sleep(pause)

    async def publish(self) -> None:
        """Write as much as the CPU share allows, and renew every lease, in one round trip."""
        await self._claim()
        writes = {} if self._throttle.wait_seconds else await self._build()
        if not any(writes.values()) and time.monotonic() < self._renew_at:
            return
        self._renew_at = time.monotonic() + _RENEW_SECONDS
        keys, kind, batches = self._store.keys, self._kind, []
        for part, lease in self._leases.items():
            token, lease.token = lease.token, uuid4().hex
            places = keys.lease(kind, part.number), keys.index(kind, part.number)
            stamps = token, lease.token, str(part.clock), str(lease.copied)
            batches.append(PartitionWrites(*places, *stamps, writes.get(part, [])))
        for part, taken in zip(list(self._leases), await self._store.write(batches), strict=True):
            if not taken:
                del self._leases[part]

    async def _claim(self) -> None:
        held = self._local_state.partitions
        self._leases = {part: lease for part, lease in self._leases.items() if part in held}
        for part in held:
            # Until it has replayed, the last owner's cards are the newer ones.
            if (
                part not in self._leases
                and not part.replaying
                and (changes := self._changes_of(part))
            ):
                token = uuid4().hex
                stored = await self._store.claim(self._kind, part.number, changes.loaded_at, token)
                if stored is not None:
                    first = self._fill(changes, stored)
                    self._leases[part] = _Lease(changes, token, first, part.clock)

    def _changes_of(self, part: Partition) -> Changes | None:
        """None for a partition of the other stage."""
        if self._kind == "agent" and isinstance(part.processor, AgentPartition):
            # Every worker has all the transitions, and one is enough to write them.
            return AgentChanges(part.processor, self._recent if part.number == 0 else None)
        if self._kind == "tenant" and isinstance(part.processor, TenantPartition):
            return TenantChanges(part.processor)
        return None

    async def _fill(self, changes: Changes, stored: list[str]) -> AsyncIterator[Write]:
        for path in set(stored) - changes.paths():
            yield "drop", self._kind, path
        async for write in changes.writes():
            yield write
        yield "filled", LAYOUT

    async def _build(self) -> dict[Partition, list[Write]]:
        writes, until = {}, time.monotonic() + _BUILD_SECONDS
        with self._throttle.working(urgent=any(lease.filling for lease in self._leases.values())):
            for part in list(self._leases):
                lease = self._leases[part] = self._leases.pop(part)  # to the back of the queue
                writes[part] = await lease.take(until, part.clock)
                if time.monotonic() > until:
                    break
        return writes
