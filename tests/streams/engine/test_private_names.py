"""The private parts of Faust and aiokafka that the engine leans on are still where they were."""

import inspect

import faust
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import SubscriptionState
from faust.stores import memory
from faust.tables import TableManager
from faust.transport.consumer import Consumer, ThreadDelegateConsumer
from faust.transport.drivers import aiokafka as driver

from fleetpulse.streams.engine.consumer import BatchConsumer
from fleetpulse.streams.engine.faust_app import TransactionalApp
from fleetpulse.streams.engine.group import GroupThread
from fleetpulse.streams.engine.table import LeanTableManager, PartitionedStore, StateTable

OVERRIDDEN = {
    (TransactionalApp, faust.App): "_on_partitions_revoked _on_partitions_assigned _new_transport "
    "on_first_start crash",
    (BatchConsumer, driver.Consumer): "_new_consumer_thread on_start getmany verify_event_path",
    (GroupThread, driver.AIOKafkaConsumerThread): "_create_worker_consumer on_start",
    (StateTable, faust.Table): "_new_store",
    (PartitionedStore, memory.Store): "__post_init__",
    (LeanTableManager, TableManager): "on_start",
}
USED = {
    faust.App: "_fetcher consumer_generation_id",
    Consumer: "_read_offset",
    driver.AIOKafkaConsumerThread: "_ensure_consumer",
    ThreadDelegateConsumer: "_thread",
    TableManager: "_tables_finalized _tables_registered",
    AIOKafkaConsumer: "_subscription _coordinator _client _fetcher",
    AIOKafkaProducer: "_sender",
    GroupCoordinator: "_group_instance_id request_rejoin check_errors fetch_committed_offsets "
    "commit_offsets",
    SubscriptionState: "fetch_context assign_from_subscribed topics",
}


@pytest.mark.parametrize(
    ("ours", "theirs", "name"),
    [(*pair, name) for pair, names in OVERRIDDEN.items() for name in names.split()],
)
def test_an_override_still_overrides(ours, theirs, name):
    def arity(cls):
        return len(inspect.signature(getattr(cls, name)).parameters)

    assert name in vars(ours)
    assert arity(ours) == arity(theirs)


@pytest.mark.parametrize(
    ("owner", "name"), [(owner, name) for owner, names in USED.items() for name in names.split()]
)
def test_a_name_is_still_there(owner, name):
    assert hasattr(owner, name) or f"self.{name} = " in inspect.getsource(owner)
