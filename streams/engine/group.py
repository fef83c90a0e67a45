"""This worker's membership of the consumer group, on Faust's consumer thread.

The group's consumer only joins, heartbeats and commits offsets. It fetches nothing, so a rebalance
stops no partition that stays.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

from aiokafka import AIOKafkaConsumer, OffsetAndMetadata, TopicPartition
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from msgspec import DecodeError, json

from fleetpulse.streams.engine.assignment import Assignment, Claim, assign

P = ParamSpec("P")
T = TypeVar("T")


class StandbyAssignor:
    """`assign`, in the group's protocol. Faust's own would move a partition to a cold worker."""

    name = "faust"  # A group refuses a member under another name while an old one's session lasts.

    def __init__(self, app: Any, replicas: int) -> None:
        self.claim = Claim("")
        """What the next join says."""
        self.assignment: Assignment | None = None
        """The answer to it. None if the broker gave that of an earlier process with this id."""
        self._app, self._replicas = app, replicas

    def metadata(self, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
        return ConsumerProtocolMemberMetadata(0, sorted(topics), json.encode(self.claim))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        claims = {name: _decoded(each.user_data, Claim) for name, each in members.items()}
        ours = {name: claim for name, claim in claims.items() if claim}
        topics = [table.source for table in self._app.state_tables]
        assigned = dict.fromkeys(members, ConsumerProtocolMemberAssignment(0, [], b""))
        for name, each in assign(ours, self._app.engine.partition_count, self._replicas).items():
            partitions = [(topic, sorted(each.active)) for topic in topics]
            assigned[name] = ConsumerProtocolMemberAssignment(0, partitions, json.encode(each))
        return assigned

    def on_assignment(self, assigned: ConsumerProtocolMemberAssignment) -> None:
        found = _decoded(assigned.user_data, Assignment)
        self.assignment = found if found and found.token == self.claim.token else None


def _decoded(data: bytes | None, kind: type[T]) -> T | None:
    """None if an earlier release wrote it."""
    try:
        return json.decode(data or b"", type=kind)
    except DecodeError:
        return None


def _on_thread(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], Awaitable[T]]:
    """Faust's own call_thread runs two calls at most, and a join can hold up any number."""

    def call(thread: Any, /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]:
        work = method(thread, *args, **kwargs)
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, thread.thread_loop))

    return call


class GroupThread(driver.AIOKafkaConsumerThread):  # type: ignore[misc]
    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        conf = self.app.conf
        return AIOKafkaConsumer(
            **self.app.kafka_options,
            group_id=conf.id,
            group_instance_id=conf.consumer_group_instance_id,
            partition_assignment_strategy=[self.app.assignor],
            session_timeout_ms=round(conf.broker_session_timeout * 1000),
            heartbeat_interval_ms=round(conf.broker_heartbeat_interval * 1000),
            rebalance_timeout_ms=round(conf.broker_rebalance_timeout * 1000),
            request_timeout_ms=round(conf.broker_request_timeout * 1000),
            enable_auto_commit=False,
        )

    async def on_start(self) -> None:
        await super().on_start()
        consumer = self._ensure_consumer()
        await consumer._fetcher.close()
        # A static member is first given its last process's partitions. An earlier release's
        # include the changelogs', and aiokafka asserts that they are all subscribed to.
        state = consumer._subscription
        assign = state.assign_from_subscribed
        state.assign_from_subscribed = lambda tps: assign(
            [t for t in tps if t.topic in state.topics]
        )

    @_on_thread
    async def check(self) -> None:
        """Raise what keeps this worker out of the group. Unless it is called, the worker leaves."""
        consumer = self._ensure_consumer()
        with consumer._subscription.fetch_context():
            consumer._coordinator.check_errors()

    @_on_thread
    async def commit_offsets(self, offsets: Mapping[TP, int]) -> None:
        """The consumer's own `commit` would refuse those of a partition that is being released."""
        ours = {TopicPartition(*tp): OffsetAndMetadata(at, "") for tp, at in offsets.items()}
        await self._ensure_consumer()._coordinator.commit_offsets(None, ours)

    @_on_thread
    async def committed_offsets(self, tps: Iterable[TP]) -> dict[TP, int]:
        coordinator = self._ensure_consumer()._coordinator
        offsets = await coordinator.fetch_committed_offsets([TopicPartition(*tp) for tp in tps])
        return {TP(*tp): committed.offset for tp, committed in offsets.items()}

    @_on_thread
    async def rejoin(self) -> None:
        self._ensure_consumer()._coordinator.request_rejoin()

    @_on_thread
    async def leave(self) -> None:
        coordinator = self._ensure_consumer()._coordinator
        coordinator._group_instance_id = None  # a static member would keep its partitions
        await coordinator.close()
