"""A Faust app that leaves fetching, restoring, commits and producing to the `Engine`.

Faust still runs the consumer group, the streams and their agents.
"""

import asyncio
from typing import TYPE_CHECKING, Any

import faust
from faust.app.base import BootStrategy
from faust.types import TP

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.consumer import BatchTransport
from fleetpulse.streams.engine.group import GroupThread, StandbyAssignor
from fleetpulse.streams.engine.options import aiokafka_options
from fleetpulse.streams.engine.table import LeanTableManager, StateTable

if TYPE_CHECKING:
    from fleetpulse.streams.engine.engine import Engine

_RAW = {"key_serializer": "raw", "value_serializer": "raw", "acks": False, "allow_empty": True}
_HEARTBEAT_SECONDS = 0.1  # A worker learns of a rebalance only from a heartbeat.
_REBALANCE_SECONDS = 60


class _ConsumerOnly(BootStrategy):  # type: ignore[misc]
    enable_kafka_producer = False
    enable_web = False


class TransactionalApp(faust.App):  # type: ignore[misc]
    """Declare topics, tables and agents on it as on any Faust app, and run it with an `Engine`."""

    BootStrategy = _ConsumerOnly
    engine: "Engine"

    def __init__(self, group: str, settings: Settings, worker_id: str) -> None:
        session = settings.session_timeout_seconds
        super().__init__(
            group,
            loop=asyncio.get_running_loop(),
            broker="kafka://",  # unused: the consumer is made from kafka_options
            consumer_group_instance_id=worker_id,
            broker_session_timeout=session,
            broker_heartbeat_interval=_HEARTBEAT_SECONDS,
            broker_rebalance_timeout=_REBALANCE_SECONDS,
            broker_request_timeout=max(session, _REBALANCE_SECONDS) + 5,
            table_standby_replicas=settings.standby_replicas,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            PartitionAssignor=StandbyAssignor,
            Table=StateTable,
            TableManager=LeanTableManager,
        )
        self.kafka_options = aiokafka_options(settings)
        self.in_group = False
        """It has begun to join."""

    @property
    def consumer_generation_id(self) -> int:
        """It never moves, or a stream would skip the batch that it holds at a rebalance."""
        return 0

    @consumer_generation_id.setter
    def consumer_generation_id(self, generation: int) -> None:
        pass

    @property
    def state_tables(self) -> list[StateTable]:
        return list(self.tables.values())

    @property
    def group(self) -> GroupThread:
        """This worker's membership of the consumer group."""
        thread: GroupThread = self.consumer._thread
        return thread

    def topic(self, *topics: str, **options: Any) -> Any:
        """Every topic holds raw bytes, and Faust acknowledges none of them."""
        return super().topic(*topics, **_RAW | options)

    async def _on_partitions_revoked(self, revoked: set[TP]) -> None:
        """Faust would stop every stream here, until every table has been restored."""
        self.in_group, self.assignor.claim = True, self.engine.on_rebalance()

    async def _on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        try:
            if not self._fetcher.started:
                await self._start_streams()
            await self.engine.on_assigned(self.assignor.assignment, generation_id)
        except Exception as error:
            self.engine.fail(error)
        self.on_rebalance_end()

    async def _start_streams(self) -> None:
        """Any partition's batch finds its agent. The engine decides which are fetched."""
        numbers = range(self.engine.partition_count)
        await self.topics.maybe_wait_for_subscriptions()
        await self.topics.on_partitions_assigned(
            {TP(table.source, number) for table in self.state_tables for number in numbers}
        )
        self.flow_control.resume()
        await self._fetcher.start()

    async def on_first_start(self) -> None:
        """Faust would make data folders, and nothing is kept on disk."""

    async def crash(self, reason: BaseException) -> None:
        self.engine.fail(reason)

    def _new_transport(self) -> BatchTransport:
        return BatchTransport(self.conf.broker_consumer, self)
