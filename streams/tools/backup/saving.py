"""`fleetpulse backup`: from a prefix to a file."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.engine.refusals import explained_async
from fleetpulse.streams.kafka.connection import admin_client, explained
from fleetpulse.streams.kafka.reading import committed_consumer, partitions_of
from fleetpulse.streams.kafka.tables import read_to_end
from fleetpulse.streams.kafka.topics import Topics, partition_counts
from fleetpulse.streams.notify.moving import for_another_prefix
from fleetpulse.streams.tools.backup import file, relay, snapshot
from fleetpulse.streams.tools.backup.contents import Contents
from fleetpulse.streams.tools.sources import stage_sources
from fleetpulse.streams.tools.topic_actions import action_decoder


def back_up(settings: Settings, path: Path) -> tuple[file.Header, Counter[str]]:
    """Returns what it holds, as `Contents.counts`."""
    file.check_writable(path)
    topics = Topics(settings.prefix)
    with admin_client(settings) as admin:
        old = topics.awaits_upgrade(partition_counts(admin, topics.all, "read"))
        names = [
            n for n in (*topics.copartitioned, *topics.tables) if not (old and n in topics.added)
        ]
        # They differ if partitions were added.
        counts = Counter(each.topic for each in partitions_of(settings, names))
        sources = stage_sources(admin, topics, max(counts[name] for name in topics.inputs))
        relayed = relay.read_offsets(admin, topics.otlp_group)
    with explained_async():
        taken = asyncio.run(snapshot.take(settings, sources, counts))
    watermark = min(filter(None, (each.checkpoint.watermark for each in taken.agents)), default=0)
    header = file.Header(
        settings.prefix, counts[topics.actions], taken.time, watermark, relayed=relayed
    )
    contents = Contents(taken, action_decoder(settings).decode)
    file.write(path, header, chain(contents, () if old else _tables(settings, topics)))
    return header, contents.counts


def _tables(settings: Settings, topics: Topics) -> Iterator[tuple[file.Topic, file.Record]]:
    for key, value in _table(settings, topics.mutes).items():
        yield "mutes", file.Record(key, value)
    for key, stored in for_another_prefix(settings):
        yield "notifications", file.Record(key, stored)


def _table(settings: Settings, topic: str) -> dict[bytes, bytes]:
    partitions = partitions_of(settings, [topic])
    with explained(settings), closing(committed_consumer(settings)) as consumer:
        consumer.assign(partitions)
        last = {r.key: r.value for r in chain.from_iterable(read_to_end(consumer, partitions))}
    return {key: value for key, value in last.items() if key and value}
