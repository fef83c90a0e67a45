"""What the engine uses of aiokafka, over the simulated broker. `worker` comes with the options."""

import asyncio
from types import SimpleNamespace

from aiokafka.errors import KafkaConnectionError, NotEnoughReplicasError, ProducerFenced
from faust.types import TP

from fleetpulse.streams.kafka.topics import partition_for


class Batch:
    """Of one record, so that a transaction has many."""

    def __init__(self):
        self.records = []

    def append(self, key, value, timestamp):
        return None if self.records else self.records.append((key, value)) or True

    def record_count(self):
        return len(self.records)


class Producer:
    def __init__(self, worker, transactional_id, **options):
        self._worker, self._broker, self._name = worker, worker.world.broker, transactional_id
        self._sender, self.client = SimpleNamespace(sender_task=None), self
        self._unsent, self._epoch = [], 0

    async def start(self):
        await self._worker.reach("fence")
        self._epoch = self._broker.fence(self._name)
        await self._worker.reach("fenced")

    async def begin_transaction(self):
        pass

    async def send(self, topic, value, key=None, partition=None, timestamp_ms=None, headers=()):
        if partition is None:
            partition = partition_for(key or b"", self._worker.world.settings.partitions)
        loop = asyncio.get_running_loop()
        if not self._unsent:
            self._sender.sender_task = loop.create_task(self._drain())
        record = timestamp_ms or self._worker.wall_ms(), key, value, headers
        self._unsent.append((topic, partition, record, ack := loop.create_future()))
        return ack

    def create_batch(self):
        return Batch()

    async def send_batch(self, batch, topic, partition):
        ((key, value),) = batch.records
        return await self.send(topic, value, key, partition)

    async def commit_transaction(self):
        await self._worker.reach("commit")
        self._broker.commit(self._name, self._epoch)
        await self._worker.reach("committed")
        if self._worker.world.fails("a commit's answer is lost"):
            raise KafkaConnectionError

    async def stop(self):
        pass

    close = stop

    async def _drain(self):
        """A batch for each topic. One can fail though the others are written."""
        while self._unsent:
            await self._worker.reach("produce")
            topic = self._unsent[0][0]
            batch = [each for each in self._unsent if each[0] == topic]
            self._unsent = [each for each in self._unsent if each[0] != topic]
            refused = self._worker.world.fails("a batch is refused")
            for _, partition, record, ack in batch:
                try:
                    if refused:
                        raise NotEnoughReplicasError
                    self._broker.write(self._name, self._epoch, topic, partition, *record)
                except (NotEnoughReplicasError, ProducerFenced) as error:
                    ack.done() or ack.set_exception(error)
                else:
                    stamped = SimpleNamespace(timestamp=self._broker.now_ms(), timestamp_type=1)
                    ack.done() or ack.set_result(stamped)


class Consumer:
    """The one that the watermarks come from."""

    def __init__(self, worker, **options):
        self._worker = worker

    async def start(self):
        await self._worker.reach("connect")

    async def end_offsets(self, tps):
        await self._worker.reach("ends")
        ends = {
            tp: len(self._worker.world.broker.logs[tp].entries)
            for tp in (TP(*each) for each in tps)
        }
        await self._worker.reach("ends")
        return ends

    def partitions_for_topic(self, topic):
        return range(self._worker.world.settings.partitions)


class Fetcher:
    """The one that reads the changelogs."""

    def __init__(self, options):
        self._worker = options["worker"]

    async def start(self):
        await self._worker.reach("connect")

    async def fetch(self, positions, _):
        world = self._worker.world
        if all(world.broker.logs[tp].stable <= start for tp, start in positions.items()):
            await asyncio.sleep(0.25 * world.rng.random())
        if world.rng.random() < 0.05:  # so that a standby may be behind as it takes over
            await asyncio.sleep(3 * world.rng.random())
        if (stall := self._worker.machine.standbys_resume - world.loop.now) > 0:
            await asyncio.sleep(stall)
        await self._worker.reach("restore")
        most = world.rng.choice((20, 200, 2000))
        logs = world.broker.logs
        return {tp: logs[tp].read(tp.partition, start, most) for tp, start in positions.items()}
