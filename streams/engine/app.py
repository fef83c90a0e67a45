"""The Faust app: for each stage an agent, and a table with its changelog.

Faust runs the group, the assignment and the recovery of the tables. It commits and produces
nothing. It tells its `Owner` what happens, and asks it what to fetch.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import faust
from faust.app.base import BootStrategy
from faust.types import TP

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.connection import aiokafka_options
from fleetpulse.streams.engine.consumer import BatchTransport
from fleetpulse.streams.engine.interface import Batch, Stage
from fleetpulse.streams.engine.table import PromptTableManager, StateTable
from fleetpulse.streams.kafka.topics import Topics

_RAW = {"key_serializer": "raw", "value_serializer": "raw", "acks": False, "allow_empty": True}
_DELIVERY_SECONDS = 1  # after which a batch counts as dropped, and is fetched again
_REBALANCE_SECONDS = 60


class Owner(Protocol):
    async def release(self) -> None:
        """A rebalance begins: stop, and write what can still be written."""

    async def claim(self, numbers: set[int]) -> None:
        """These partitions are assigned. Their tables are recovered when this returns."""

    def load(self) -> None:
        """The tables are recovered."""

    def wanted(self) -> dict[TP, int]:
        """The input partitions to fetch, and from where."""

    def apply(self, stage: Stage, batch: Batch) -> None: ...

    def fail(self, error: BaseException) -> None: ...


class _ConsumerOnly(BootStrategy):  # type: ignore[misc]
    enable_kafka_producer = False
    enable_web = False


class BatchApp(faust.App):  # type: ignore[misc]
    BootStrategy = _ConsumerOnly

    def __init__(
        self, stages: Sequence[Stage], owner: Owner, settings: Settings, worker_id: str
    ) -> None:
        session = settings.session_timeout_seconds
        super().__init__(
            Topics(settings.prefix).group,
            loop=asyncio.get_running_loop(),
            broker="kafka://",  # unused: the consumer is made from kafka_options
            store="memory://",
            canonical_url="http://fleetpulse",  # a restarted static member must find it unchanged
            consumer_group_instance_id=worker_id,
            broker_session_timeout=session,
            broker_heartbeat_interval=min(1.0, session / 4),
            broker_rebalance_timeout=_REBALANCE_SECONDS,
            broker_request_timeout=max(session, _REBALANCE_SECONDS) + 5,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            Table=StateTable,
            TableManager=PromptTableManager,
        )
        self.kafka_options = aiokafka_options(settings)
        self.state_tables = {stage: self._declare(stage) for stage in stages}
        self._owner = owner
        self._claimed_generation: int | None = None
        self._undelivered = 0
        self._all_delivered = asyncio.Event()

    def _declare(self, stage: Stage) -> StateTable:
        async def process(stream: Any) -> None:
            async for batch in stream:
                # Faust would log the error, restart the agent and carry on without the batch.
                try:
                    self._owner.apply(stage, batch)
                except Exception as error:
                    self._owner.fail(error)
                self.delivered()

        self.agent(self.topic(stage.topic, **_RAW), name=stage.name)(process)
        table: StateTable = self.Table(
            stage.name, changelog_topic=self.topic(stage.changelog, **_RAW), recovery_buffer_size=1
        )
        return table

    async def wanted(self, resumed: set[TP]) -> dict[TP, int]:
        """What to fetch next. That is known only once the last fetch has been applied."""
        if self._undelivered > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(_DELIVERY_SECONDS):
                    await self._all_delivered.wait()
        recovering = {
            tp: shelf.position
            for stage, table in self.state_tables.items()
            for number, shelf in table.shelves().items()
            if (tp := TP(stage.changelog, number)) in resumed
        }
        return recovering | self._owner.wanted()

    def recovered_offsets(self) -> int:
        """A number that grows while a recovery is getting somewhere."""
        tables = self.state_tables.values()
        return sum(shelf.position for table in tables for shelf in table.shelves().values())

    def expect(self, batches: int) -> None:
        self._undelivered = batches
        self._all_delivered.clear()

    def delivered(self) -> None:
        self._undelivered -= 1
        if self._undelivered <= 0:
            self._all_delivered.set()

    async def _on_partitions_revoked(self, revoked: set[TP]) -> None:
        self._claimed_generation = None
        await self._owner.release()
        await super()._on_partitions_revoked(revoked)

    async def _on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        # Fence before recovery reads the changelogs' ends, so that those ends are final.
        changelogs = {stage.changelog for stage in self.state_tables}
        numbers = {tp.partition for tp in assigned if tp.topic in changelogs}
        try:
            await self._owner.claim(numbers)
        except Exception as error:
            self._owner.fail(error)
            return
        self.tables.recovery.active_highwaters.clear()
        for table in self.state_tables.values():
            table.keep(numbers)
        self._claimed_generation = generation_id
        await super()._on_partitions_assigned(assigned, generation_id)

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        # Faust also gets here from a recovery that a later rebalance has overtaken.
        if self._claimed_generation != self.consumer_generation_id:
            return
        if all(table.recovered() for table in self.state_tables.values()):
            self._claimed_generation = None
            try:
                self._owner.load()
            except Exception as error:
                self._owner.fail(error)

    async def on_first_start(self) -> None:
        """Faust would make data folders, and nothing is kept on disk."""

    async def crash(self, reason: BaseException) -> None:
        self._owner.fail(reason)

    def _new_transport(self) -> BatchTransport:
        return BatchTransport(self.conf.broker_consumer, self)
