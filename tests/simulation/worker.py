"""One worker process: the real `Engine`, and in Faust's place the few things that it asks for."""

import asyncio
from functools import partial
from types import SimpleNamespace

from aiokafka.errors import KafkaError

from fleetpulse.streams.clock import Clock
from fleetpulse.streams.engine.engine import Engine, Stuck
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.base import Sinks
from fleetpulse.streams.stages.context import Counters, StageContext
from fleetpulse.streams.stages.live_tenant import MEMBERS
from fleetpulse.streams.stages.packed_agent import PACKED
from fleetpulse.streams.stages.tenants import TenantPartition
from fleetpulse.streams.stages.traces import TracePartition
from tests.simulation.loop import Process

_HEARTBEAT_SECONDS, _FETCH_WAIT_SECONDS = 0.5, 0.25


class Machine:
    """What outlives a worker's process."""

    def __init__(self, name):
        self.name, self.worker, self.stopped_at = name, None, 0
        self.clock_error_ms, self.cut_off = 0, False
        self.lag = {}
        """By partition, how many seconds its fetches trail the log."""
        self.standbys_resume = 0.0
        """Until then it reads no changelog."""


class Worker(Process):
    def __init__(self, world, machine, after_outage=False):
        super().__init__()
        self.world, self.machine, machine.worker = world, machine, self
        self.kafka_options, self.group, self.engine = {"worker": self}, self, None
        self.serving_since, self.stopping, self.error = world.broker.now_ms(), False, None
        self._after_outage, self._generation, self._rejoin = after_outage, -1, False
        self._arrivals, self.in_group = asyncio.Event(), False

        names, context = world.topics, StageContext(world.settings, world.partitions, Counters())
        sinks = Sinks(*(getattr(names, name) for name in Sinks._fields))
        self.state_tables = [
            SimpleNamespace(
                source=source,
                changelog_topic_name=changelog,
                processor=partial(stage, context, sinks),
                deferred=stage is TenantPartition,
                preview={AgentPartition: PACKED, TenantPartition: MEMBERS}.get(stage),
                data=SimpleNamespace(partitions={}),
            )
            for source, changelog, stage in (
                (names.span_feed, names.trace_changelog, TracePartition),
                (names.actions, names.agent_changelog, AgentPartition),
                (names.tenant_feed, names.tenant_changelog, TenantPartition),
            )
        ]
        world.restarts.append((machine.stopped_at or self.serving_since, self.serving_since))
        world.broker.watchers.append(self._arrivals)
        self._spawn(self._main())

    @property
    def connected(self):
        return self.world.broker.up and not self.machine.cut_off

    def wall_ms(self):
        return self.world.broker.now_ms() + self.machine.clock_error_ms

    def kill(self):
        if not self.dead:
            self.dead, self.machine.stopped_at = True, self.world.broker.now_ms()
            self.world.broker.watchers.remove(self._arrivals)

    def terminate(self):
        async def stop():
            if self.engine:
                await self.engine.stop()
            self.kill()

        self.stopping = True
        self._spawn(stop())

    async def reach(self, request):
        """One way of a request. It waits for as long as the broker cannot be reached."""
        self.world.on_request(self, request)
        await asyncio.sleep(self.world.latency())
        while not self.connected:
            await asyncio.sleep(0.25)

    def _spawn(self, call):
        def done(task):
            if error := task.exception():
                self.world.loop.errors.append(error)

        task = self.world.loop.create_task(call, context=self.context.copy())
        task.add_done_callback(done)

    async def _main(self):
        world, after_outage = self.world, self._after_outage or not self.connected
        await self.reach("connect")
        world.note_start(after_outage)
        clock = Clock(lambda: self.wall_ms() * 10**6, lambda: round(world.loop.now * 1e9))
        engine = Engine(self, world.partitions, world.settings, {}, after_outage, clock)
        try:
            await engine.run()
        except (KafkaError, TimeoutError, Stuck) as error:
            self.error = error
            self.kill()
            if not self.stopping:
                Worker(world, self.machine, not self.connected)

    # As the Faust app

    async def start(self):
        await asyncio.gather(self._stay_in_group(), self._fetch())

    async def _stay_in_group(self):
        group, name, restarted = self.world.group, self.machine.name, True
        self.in_group = True
        while True:
            claim = self.engine.on_rebalance()
            await self.reach("join")
            while self.in_group and (synced := group.join(name, claim, restarted)) is None:
                restarted = False
                await asyncio.sleep(0.1)
                await self.reach("join")
            if not self.in_group:
                return
            (self._generation, assignment), self._rejoin, restarted = synced, False, False
            await self.reach("sync")
            ours = assignment if assignment.token == claim.token else None
            try:
                await self.engine.on_assigned(ours, self._generation)
            except Exception as error:
                self.engine.fail(error)
            while not self._rejoin and group.heartbeat(name, self._generation):
                await asyncio.sleep(_HEARTBEAT_SECONDS)
                await self.reach("heartbeat")

    async def _fetch(self):
        world, logs, stale = self.world, self.world.broker.logs, None
        while True:
            self._arrivals.clear()
            batches = [
                (tp, logs[tp].read(tp.partition, start, self._allowed(tp, start)))
                for tp, start in self.engine.fetch_positions().items()
                if self.connected and logs[tp].stable > start
            ]
            if not (batches := [(tp, each) for tp, each in batches if each.end > each.start]):
                timer = world.loop.call_later(_FETCH_WAIT_SECONDS, self._arrivals.set)
                await self._arrivals.wait()
                timer.cancel()
                await asyncio.sleep(0.1 * world.rng.random())
                continue
            await self.reach("fetch")
            for tp, batch in batches:
                if world.rng.random() < 0.98:  # Faust drops some batches, and repeats others.
                    await self.engine.apply(tp, batch)
                elif stale:
                    await self.engine.apply(*stale)
                stale = tp, batch

    def _allowed(self, tp, start):
        """How many offsets a fetch may take."""
        most = self.world.rng.choice((1, 5, 1000, 1000))
        if lag := self.machine.lag.get(tp.partition):
            return min(most, self.world.broker.logs[tp].end_at(self.world.loop.now - lag) - start)
        return most

    # As its membership of the group

    async def commit_offsets(self, offsets):
        await self.reach("offsets")
        self.world.group.commit(self.machine.name, self._generation, offsets)

    async def committed_offsets(self, tps):
        await self.reach("offsets")
        offsets = self.world.group.offsets
        return {tp: offsets[tp] for tp in tps if tp in offsets}

    async def check(self):
        pass

    async def rejoin(self):
        self._rejoin = True

    async def leave(self):
        await self.reach("leave")
        self.in_group = False
        self.world.group.leave(self.machine.name)
