"""A Faust table that holds live objects by partition."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import faust
from faust.stores import memory
from faust.tables import TableManager
from faust.types import TP

from fleetpulse.streams.engine.interface import Preview, Processor, RecordBatch, Restored


class PartitionedStore(memory.Store):  # type: ignore[misc]
    """A dict for each partition held. Its processor uses it directly, so Faust adds no cost."""

    def __post_init__(self) -> None:
        self.partitions: dict[int, dict[Any, Any]] = {}

    @property
    def data(self) -> Mapping[Any, Any]:
        return ChainMap(*self.partitions.values())


class StateTable(faust.Table):  # type: ignore[misc]
    """Read it like any table. Only its processors, one for each partition of `source`, write."""

    def __init__(
        self,
        app: Any,
        *,
        source: Any,
        processor: Callable[[Restored], Processor],
        preview: Preview | None = None,
        deferred: bool = False,
        **options: Any,
    ) -> None:
        """In a hand-over, a `deferred` table stops first, and waits for the others to catch up."""
        super().__init__(app, **options)
        self.source: str = source.get_topic_name()
        self.processor, self.preview, self.deferred = processor, preview, deferred

    async def apply(self, batch: RecordBatch) -> None:
        """Give a batch of the source topic to its partition's processor."""
        try:
            await self.app.engine.apply(TP(self.source, batch.partition), batch)
        except Exception as error:  # Faust would restart the agent and go on without the batch
            self.app.engine.fail(error)
        self.app.consumer.applied()

    def send_changelog(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This write would bypass the transaction: make it in the processor.")

    def _new_store(self) -> PartitionedStore:
        return PartitionedStore("memory://", self.app, self, loop=self.loop)


class LeanTableManager(TableManager):  # type: ignore[misc]
    async def on_start(self) -> None:
        """Without Faust's recovery, and so with no subscription to the changelogs."""
        self._tables_finalized.set()
        for table in self.values():
            await table.maybe_start()
        self._tables_registered.set()
