"""`fleetpulse restore`: from a file to a prefix that holds no state."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kafka import TopicPartition
from msgspec import MsgspecError, json

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.checkpoint import CHECKPOINT_KEY, Checkpoint
from fleetpulse.streams.engine.entries import FORMAT_VERSION, EntryCodec
from fleetpulse.streams.engine.interface import Entry, Output
from fleetpulse.streams.engine.options import aiokafka_options
from fleetpulse.streams.engine.refusals import explained_async
from fleetpulse.streams.engine.writer import Writer
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.connection import admin_client, explained
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.kafka.reading import committed_consumer
from fleetpulse.streams.kafka.tables import TableWriter
from fleetpulse.streams.kafka.topics import (
    Topics,
    ensure_topics,
    group_members,
    group_offsets,
    partition_counts,
    partition_for,
)
from fleetpulse.streams.stages import feed
from fleetpulse.streams.stages.base import partition_of
from fleetpulse.streams.tools.backup import file, relay

log = logging.getLogger("fleetpulse.restore")

_CHANGELOGS = ("agent_changelog", "tenant_changelog", "trace_changelog")
_TABLES = ("mutes", "notifications")
_RECORDS_A_TRANSACTION = 2000


class Restored(NamedTuple):
    header: file.Header
    partitions: int
    counts: Counter[str]
    """By the kind of key, and the actions that are `unstored`."""
    waiting: int
    """The offsets that senders had already filled in the actions topic."""


def restore(settings: Settings, path: Path, partitions: int | None) -> Restored:
    """With no `partitions`: those of the actions topic if it exists, or else of the backup."""
    topics = Topics(settings.prefix)
    with path.open("rb") as opened:
        header, batches = file.read(opened, str(path))
        counts = _checked(batches, str(path))
        existing, waiting = _check_unused(settings, topics)
        if partitions and existing and partitions != existing:
            raise Failure(
                f"{topics.actions} exists with {existing} partitions, but the setting is "
                f"{partitions}: pass --partitions {existing}. Nothing was written."
            )
        try:
            count = ensure_topics(replace(settings, partitions=partitions or header.partitions))
            with admin_client(settings) as admin:
                relay.commit_offsets(admin, topics.otlp_group, header.relayed)
            with explained_async():
                asyncio.run(_fill(settings, count, *file.read(opened, str(path))))
        except KeyboardInterrupt:
            log.warning("The prefix %s may be incomplete: restore into another.", settings.prefix)
            raise
    return Restored(header, count, counts, waiting)


def _checked(batches: Iterable[file.Batch], name: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for batch in batches:
        counts["unstored"] += len(batch.records) * (batch.topic == "actions")
        for record in batch.records if batch.topic == "tenant_feed" else ():
            try:
                _unplaced(record.value)
            except (MsgspecError, UnicodeError):
                raise file.damaged(name, f"a message to {record.key[:300]!r} is broken") from None
        for record in batch.records if batch.topic in _CHANGELOGS else ():
            try:
                counts[json.decode(record.key)[0]] += 1
                _homes(record.key, 1)
            except (MsgspecError, ValueError, TypeError, LookupError):
                raise file.damaged(name, f"it has the key {record.key[:300]!r}") from None
            if not (record.value and 1 <= record.value[0] <= FORMAT_VERSION):
                raise file.damaged(name, f"the key {record.key[:300]!r} has no known format")
    return counts


def _check_unused(settings: Settings, topics: Topics) -> tuple[int | None, int]:
    """Return the actions topic's partitions and offsets. Senders may have begun to fill it."""
    with admin_client(settings) as admin:
        counts = partition_counts(admin, topics.all)
        joined = group_members(admin, topics.group) or group_offsets(admin, topics.group)
    with explained(settings), closing(committed_consumer(settings)) as consumer:
        held = {
            name: sum(
                consumer.end_offsets([TopicPartition(name, n) for n in range(count)]).values()
            )
            for name, count in counts.items()
        }
    used = [name for name in (*topics.changelogs, topics.tenant_feed) if held.get(name)]
    if joined or used:
        sign = f"{used[0]} holds state" if used else f"workers have joined {topics.group}"
        raise Failure(
            f"The prefix {settings.prefix} is in use ({sign}): restore into a new --prefix. "
            "Nothing was written."
        )
    return counts.get(topics.actions), held.get(topics.actions, 0)


async def _fill(
    settings: Settings, partitions: int, header: file.Header, batches: Iterator[file.Batch]
) -> None:
    topics, options = Topics(settings.prefix), aiokafka_options(settings)
    async with AsyncExitStack() as stack:
        lanes = {}
        for topic in topics.changelogs:
            for number in range(partitions):
                lane = lanes[topic, number] = _Lane(Writer(options, topic, number), topic)
                stack.push_async_callback(lane.writer.close)
        await asyncio.gather(*(lane.writer.fence() for lane in lanes.values()))
        # A worker refuses the prefix until the second of these.
        await _checkpoint(lanes.values(), Checkpoint(partitions, restoring=True))
        tables: defaultdict[str, list[Entry]] = defaultdict(list)
        for batch in batches:
            topic = getattr(topics, batch.topic)
            for record in batch.records:
                if batch.topic in _CHANGELOGS:
                    for number in _homes(record.key, partitions):
                        await lanes[topic, number].store(record.key, record.value or b"")
                elif batch.topic in _TABLES:
                    tables[topic].append((record.key, record.value))
                else:
                    value = _unplaced(record.value) if topic == topics.tenant_feed else record.value
                    to_all = topic == topics.span_feed and Forget.of(record)
                    home = partition_for(record.key, partitions)
                    for number in range(partitions) if to_all else [home]:
                        output = Output(topic, record.key, value, number, None, record.headers)
                        await lanes[topics.agent_changelog, number].send(output)
        await asyncio.gather(*(lane.commit() for lane in lanes.values()))
        for topic, entries in tables.items():
            with closing(TableWriter(settings, topic)) as writer:
                writer.write(entries, 0 if topic == topics.notifications else None)
        await _checkpoint(lanes.values(), Checkpoint(partitions, watermark=header.watermark))


class _Lane:
    """What is on its way through one partition's producer."""

    def __init__(self, writer: Writer, changelog: str) -> None:
        self.writer, self.codec = writer, EntryCodec(changelog)
        self._outputs: list[Output] = []
        self._entries: list[Entry] = []

    async def store(self, key: bytes, value: bytes) -> None:
        """The value keeps its own format."""
        chunks = self.codec.split(key, value[1:])
        self._entries += ((name, chunk and value[:1] + chunk[1:]) for name, chunk in chunks)
        await self._commit_if_full()

    async def send(self, output: Output) -> None:
        self._outputs.append(output)
        await self._commit_if_full()

    async def commit(self) -> None:
        outputs, entries, self._outputs, self._entries = self._outputs, self._entries, [], []
        if outputs or entries:
            await self.writer.commit(outputs, entries)

    async def _commit_if_full(self) -> None:
        if len(self._outputs) + len(self._entries) >= _RECORDS_A_TRANSACTION:
            await self.commit()


async def _checkpoint(lanes: Iterable[_Lane], checkpoint: Checkpoint) -> None:
    value = json.encode(checkpoint)
    await asyncio.gather(
        *(e.writer.commit((), e.codec.split(CHECKPOINT_KEY, value)) for e in lanes)
    )


def _unplaced(value: bytes | None) -> bytes:
    """A later backup would take an old offset for one of this prefix's, and drop the action."""
    message = feed.decode(value or b"", "The backup")
    if isinstance(message, feed.ActionMessage):
        message.original.offset = -1
    return feed.encode(message)


def _homes(key: bytes, partitions: int) -> Iterable[int]:
    match json.decode(key):
        case ["fingerprints"]:
            return range(partitions)
        case ["trace", str(trace_id)]:
            return [partition_for(bytes.fromhex(trace_id), partitions)]
        case ["tenant" | "member", str(tenant), *_] | ["ids", str(tenant), None, _]:
            return [partition_of(tenant, None, partitions)]
        case ["agent" | "ids", str(tenant), str(agent), *_]:
            return [partition_of(tenant, agent, partitions)]
    raise ValueError(key)
