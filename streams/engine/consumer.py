"""Faust's consumer, made to deliver whole batches from where the engine says.

Faust makes several tasks for each message, so a message here is all that one fetch got from one
partition. Faust's own positions are not used: each fetch names the offsets to start from, so a
batch that is dropped or repeated does no harm.
"""

import asyncio
from collections.abc import AsyncIterator
from time import monotonic

from faust.transport.drivers import aiokafka as driver
from faust.types.tuples import TP, ConsumerMessage

from fleetpulse.streams.engine import memory
from fleetpulse.streams.engine.fetch_plan import FetchPlan
from fleetpulse.streams.engine.fetcher import Fetcher
from fleetpulse.streams.engine.group import GroupThread
from fleetpulse.streams.engine.turns import until_set

_SMALL_FETCH_RECORDS = 500
_LINGER_SECONDS = 0.02  # after a small fetch: this halves the CPU used at low rates
_DELIVERY_SECONDS = 10  # after which a batch counts as dropped, and is fetched again


class BatchConsumer(driver.Consumer):  # type: ignore[misc]
    _thread: GroupThread
    _batches: Fetcher
    _unapplied = 0

    def _new_consumer_thread(self) -> GroupThread:
        return GroupThread(self, loop=self.loop, beacon=self.beacon)

    async def on_start(self) -> None:
        self._batches, self._applied = Fetcher(self.app.kafka_options), asyncio.Event()
        self._plan = FetchPlan()
        await self._batches.start()
        await super().on_start()

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, ConsumerMessage]]:
        """It ends once they are all applied, so that the next fetch starts where they ended."""
        engine, plan = self.app.engine, self._plan
        fetched = await self._batches.fetch(plan.wanted(engine.fetch_positions()), plan.bytes)
        began = monotonic()
        batches = {tp: batch for tp, batch in fetched.items() if batch.end != batch.start}
        records, self._unapplied = sum(len(each.records) for each in batches.values()), len(batches)
        self._applied.clear()
        self._read_offset.clear()  # Faust would drop a batch that it thinks it has seen
        for tp, batch in batches.items():
            place = tp.topic, tp.partition, batch.start
            fields = *place, 0.0, 0, None, None, batch, None, 0, 0, tp
            yield tp, ConsumerMessage(*fields, generation_id=self.app.consumer_generation_id)
        if batches:
            await until_set(self._applied, _DELIVERY_SECONDS)
        plan.note(fetched, monotonic() - began)
        memory.expect_records(plan.records)
        if 0 < records < _SMALL_FETCH_RECORDS:
            await asyncio.sleep(_LINGER_SECONDS)

    def applied(self) -> None:
        self._unapplied -= 1
        if self._unapplied <= 0:
            self._applied.set()

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check for a stuck stream relies on acknowledgements, and there are none."""


class BatchTransport(driver.Transport):  # type: ignore[misc]
    Consumer = BatchConsumer
