"""Tells the other workers whom this one has no room for, and learns the same of them.

So any worker can refuse a POST for a cap. While there is room, nothing is written.
A stored roster is a digest and then MessagePack, and is read whole only when the digest changes.
"""

import asyncio
import logging
from typing import NoReturn

from msgspec import msgpack
from xxhash import xxh3_64_digest

from fleetpulse.streams.serve.readmodel.store import RedisAway, Store
from fleetpulse.streams.stages.admission import Roster
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.local_state import LocalState

log = logging.getLogger("fleetpulse.worker")

_ROUND_SECONDS, _AFTER_FAULT_SECONDS = 1, 60
_DIGEST_BYTES = 8


class Rosters:
    def __init__(self, local_state: LocalState, store: Store) -> None:
        self._local_state, self._store = local_state, store
        self._own: dict[int, tuple[int, bytes]] = {}
        """By partition: the revision of the caps, and what is to be stored."""
        self._others: dict[int, tuple[bytes, Roster]] = {}
        """Each with its digest."""

    async def run(self) -> NoReturn:
        while True:
            pause = _ROUND_SECONDS
            try:
                await self._exchange()
            except RedisAway:
                self._others.clear()  # There may be room by now, and a refused action is not sent.
            except Exception:
                log.exception("Could not share the caps through Redis.")
                self._others.clear()
                pause = _AFTER_FAULT_SECONDS
            self._local_state.rosters = {n: roster for n, (_, roster) in self._others.items()}
            await asyncio.sleep(pause)

    async def _exchange(self) -> None:
        if engine := self._local_state.engine:
            digests = await self._store.roster_heads(engine.partition_count, _DIGEST_BYTES)
            held = self._local_state.processors(AgentPartition)
            for number, digest in enumerate(digests):
                if part := held.get(number):
                    self._others.pop(number, None)
                    await self._tell(number, part, digest)
                else:
                    self._own.pop(number, None)
                    await self._learn(number, digest)

    async def _tell(self, number: int, part: AgentPartition, stored_digest: bytes) -> None:
        revision, value = self._own.get(number, (None, b""))
        if revision != part.caps.revision:
            value = _encode(part.caps.roster(part.agents))
            self._own[number] = part.caps.revision, value
        if value[:_DIGEST_BYTES] != stored_digest:
            await self._store.put_roster(number, value)
        elif value:
            await self._store.renew_roster(number)

    async def _learn(self, number: int, digest: bytes) -> None:
        known = self._others.pop(number, None)
        if known and known[0] == digest:
            self._others[number] = known
        elif digest and (value := await self._store.roster(number)):
            roster = msgpack.decode(value[_DIGEST_BYTES:], type=Roster)
            self._others[number] = value[:_DIGEST_BYTES], roster


def _encode(roster: Roster | None) -> bytes:
    if roster is None:
        return b""
    payload = msgpack.encode(roster)
    return xxh3_64_digest(payload) + payload
