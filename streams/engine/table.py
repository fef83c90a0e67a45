"""A Faust table that recovers batches, and hands each partition's entries over whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import faust
from faust.tables import TableManager

from fleetpulse.streams.engine.interface import Batch


@dataclass
class Shelf:
    """One changelog partition, as far as it has been read."""

    position: int = 0
    entries: dict[bytes, bytes] = field(default_factory=dict)

    def apply(self, batch: Batch) -> None:
        if batch.start != self.position:
            return
        for record in batch.records:
            if record.value is None:
                self.entries.pop(record.key or b"", None)
            else:
                self.entries[record.key or b""] = record.value
        self.position = batch.end


class StateTable(faust.Table):  # type: ignore[misc]
    """Holds a `Shelf` for each partition that is being recovered.

    Once a partition is loaded its processor holds the state, and its `Writer` writes the
    changelog, so that the state is in memory once and is written in transactions.
    """

    def shelves(self) -> dict[int, Shelf]:
        shelves: dict[int, Shelf] = self.data.data
        return shelves

    def keep(self, partitions: Iterable[int]) -> None:
        """Recover these partitions. One whose recovery was cut short goes on from there."""
        shelves, offsets = self.shelves(), self.app.tables.recovery.active_offsets
        kept = {number: shelves.get(number) or Shelf() for number in partitions}
        shelves.clear()
        shelves.update(kept)
        for number, shelf in kept.items():
            offsets[self._changelog_tp(number)] = shelf.position - 1

    def recovered(self) -> bool:
        """Whether every shelf has reached the end that the changelog had after fencing."""
        last_offsets = self.app.tables.recovery.active_highwaters
        return all(
            (tp := self._changelog_tp(number)) in last_offsets and shelf.position > last_offsets[tp]
            for number, shelf in self.shelves().items()
        )

    def apply_changelog_batch(self, batch: Iterable[Any]) -> None:
        for event in batch:
            if shelf := self.shelves().get(event.value.partition):
                shelf.apply(event.value)
            self.app.delivered()

    def _changelog_tp(self, number: int) -> Any:
        return faust.types.TP(self.changelog_topic.get_topic_name(), number)


class PromptTableManager(TableManager):  # type: ignore[misc]
    async def on_start(self) -> None:
        """As Faust's, without its sleep of one second."""
        await self._update_channels()
        await self.recovery.start()
