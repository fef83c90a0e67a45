"""A Faust table that holds live objects by partition, and restores them from batches."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import faust
from faust.stores import memory
from faust.tables import TableManager
from faust.types import TP

from fleetpulse.streams.engine.interface import Processor, RecordBatch, Restored


@dataclass
class RestoreBuffer:
    """One changelog partition's entries, as far as they have been read. Freed once decoded."""

    position: int = 0
    entries: dict[bytes, bytes] = field(default_factory=dict)

    def apply(self, batch: RecordBatch) -> None:
        if batch.start != self.position:
            return
        for record in batch.records:
            if record.value is None:
                self.entries.pop(record.key or b"", None)
            else:
                self.entries[record.key or b""] = record.value
        self.position = batch.end


class PartitionedStore(memory.Store):  # type: ignore[misc]
    """A dict for each partition held. Its processor uses it directly, so Faust adds no cost."""

    def __post_init__(self) -> None:
        self.partitions: dict[int, dict[Any, Any]] = {}

    @property
    def data(self) -> Mapping[Any, Any]:
        return ChainMap(*self.partitions.values())

    async def on_recovery_completed(self, active_tps: set[TP], standby_tps: set[TP]) -> None:
        """Faust would drop the keys of lost partitions here. The engine drops their dicts."""


class StateTable(faust.Table):  # type: ignore[misc]
    """Read it like any table. Only its processors, one for each partition of `source`, write."""

    def __init__(
        self, app: Any, *, source: Any, processor: Callable[[Restored], Processor], **options: Any
    ) -> None:
        super().__init__(app, recovery_buffer_size=1, **options)
        self.source: str = source.get_topic_name()
        self.processor = processor
        self.restoring: dict[TP, RestoreBuffer] = {}

    def apply(self, batch: RecordBatch) -> None:
        """Give a batch of the source topic to its partition's processor."""
        try:
            self.app.engine.apply(TP(self.source, batch.partition), batch)
        except Exception as error:  # Faust would restart the agent and go on without the batch
            self.app.engine.fail(error)
        self.app.delivered()

    def start_restore(self, numbers: Iterable[int]) -> None:
        """A partition whose restore was interrupted goes on from where it stopped."""
        tps = (TP(self.changelog_topic_name, number) for number in numbers)
        self.restoring = {tp: self.restoring.get(tp) or RestoreBuffer() for tp in tps}
        for tp, buffer in self.restoring.items():
            self.app.tables.recovery.active_offsets[tp] = buffer.position - 1

    def apply_changelog_batch(self, batch: Iterable[Any]) -> None:
        for event in batch:
            if buffer := self.restoring.get(event.message.tp):
                buffer.apply(event.value)
            self.app.delivered()

    def send_changelog(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This write would bypass the transaction: make it in the processor.")

    def _new_store(self) -> PartitionedStore:
        return PartitionedStore("memory://", self.app, self, loop=self.loop)


class PromptTableManager(TableManager):  # type: ignore[misc]
    async def on_start(self) -> None:
        """As Faust's, without its sleep of one second."""
        await self._update_channels()
        await self.recovery.start()
