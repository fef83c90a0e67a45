"""Whether a worker could go on from the stored state. It is restored here as a worker does it."""

import asyncio
import math
import time
from dataclasses import replace
from typing import Any

from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.words import counted
from fleetpulse.streams.app import create_app
from fleetpulse.streams.clock import Clock
from fleetpulse.streams.engine.arrivals import Backlog
from fleetpulse.streams.engine.interface import RecordBatch
from fleetpulse.streams.engine.partition import Partition
from fleetpulse.streams.engine.replicas import Replica
from fleetpulse.streams.engine.timekeeper import Timekeeper
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.context import Counters, StageContext
from fleetpulse.streams.tools.doctor.check import Check, failed
from fleetpulse.streams.tools.doctor.names import Names
from fleetpulse.streams.tools.doctor.records import Records
from fleetpulse.streams.tools.sources import stage_sources

_SAMPLE_SECONDS = 5
_OFFSETS_A_READ = 5000


def check_state(
    admin: Any, records: Records, settings: Settings, partitions: int, sample: bool
) -> list[Check]:
    """With `sample` it stops after a few seconds, since the state can be large."""
    deadline = time.monotonic() + (_SAMPLE_SECONDS if sample else math.inf)
    # Faust wants a running loop, though nothing is started on it.
    names = Names(settings)
    state, whole = asyncio.run(_restore(admin, records, settings, partitions, deadline, names))
    return [state, names.check(whole)]


async def _restore(
    admin: Any, records: Records, settings: Settings, partitions: int, deadline: float, names: Names
) -> tuple[Check, bool]:
    """And whether every agent was seen."""
    topics = Topics(settings.prefix)
    sources = stage_sources(admin, topics, partitions)
    # Without the registry, so that no schema is registered.
    context = StageContext(replace(settings, schema_registry=None), partitions, Counters())
    app = create_app(context, "doctor")
    tables = {table.changelog_topic_name: table for table in app.state_tables}
    held = records.offsets(*topics.changelogs)
    for done, (changelog, offsets) in enumerate(held.items()):
        replica = _read(records, changelog, offsets, deadline)
        if changelog.topic == topics.agent_changelog:
            names.note(replica.entries)
        if replica.position < offsets.stop:
            found = f"{done} of {counted(len(held), 'changelog partition')} restored"
            return Check("state", "ok", f"{found}. With no worker running, all are tried."), False
        source = sources[changelog.topic][changelog.partition]
        try:
            stored, clock = (tables[changelog.topic], source, replica), Clock()
            part = Partition(*stored, Backlog(clock), Timekeeper(clock), settings)
            if isinstance(part.processor, AgentPartition):
                with part.decoding():
                    part.processor.check()
            part.close()
        except Failure as failure:
            return failed("state", failure, "use a new prefix"), False
    return Check(
        "state", "ok", f"All {counted(len(held), 'changelog partition')} can be restored."
    ), True


def _read(records: Records, changelog: Any, offsets: range, deadline: float) -> Replica:
    buffer = Replica(position=offsets.start)
    for start in offsets[::_OFFSETS_A_READ]:
        if time.monotonic() > deadline:
            break
        end = min(start + _OFFSETS_A_READ, offsets.stop)
        batch = records.read({changelog: range(start, end)})
        buffer.apply(RecordBatch(changelog.partition, start, end, batch))
    return buffer
