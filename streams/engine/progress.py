"""The group's offsets. They tell other workers, and any lag monitor, how far each partition is.

No worker resumes from them: that is what the checkpoints are for.
"""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress

from aiokafka.errors import KafkaError
from faust.types import TP

from fleetpulse.streams.engine.assignment import Assignment
from fleetpulse.streams.engine.faust_app import TransactionalApp
from fleetpulse.streams.engine.partition import Partition

_READ_SECONDS, _SHARE_SECONDS = 45, 1


class Progress:
    def __init__(self, app: TransactionalApp, partitions: Mapping[TP, Partition]) -> None:
        self.committed: dict[TP, int] = {}
        """Of this worker's partitions."""
        self._app, self._partitions = app, partitions
        self._committable: frozenset[int] = frozenset()
        self._elsewhere: Mapping[TP, int] = {}

    async def on_assigned(self, assignment: Assignment, inputs: Collection[TP]) -> None:
        async with asyncio.timeout(_READ_SECONDS):
            self.committed = await self._app.group.committed_offsets(inputs)
        self._committable = assignment.active | assignment.moving

    def of_all(self, running: Mapping[TP, Partition]) -> dict[TP, int]:
        """That of these, and of the other workers' as last read."""
        own = {tp: part.progress for tp, part in running.items() if part.progress is not None}
        return {**self._elsewhere, **own}

    async def share(self, elsewhere: Collection[TP]) -> None:
        """Without the coordinator the global watermark waits, but the local ones need not."""
        with suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(_SHARE_SECONDS):
                await self.commit()
                if elsewhere:
                    self._elsewhere = await self._app.group.committed_offsets(elsewhere)

    async def commit(self) -> None:
        moved = {
            tp: part.progress
            for tp, part in self._partitions.items()
            if part.progress not in (None, self.committed.get(tp))
            and tp.partition in self._committable
        }
        if moved:
            await self._app.group.commit_offsets(moved)
            self.committed |= moved
