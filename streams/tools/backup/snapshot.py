"""Reads a prefix while its workers run, in the order that makes the parts fit together.

Each stage is read after the one that it feeds. So no stage has taken in what the one before it
has not yet put out, and what lies between them is still in their topics.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass

from msgspec import MsgspecError, json

from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.engine.checkpoint import CHECKPOINT_KEY, Checkpoint, Source, resume
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.fetcher import TP, Fetcher
from fleetpulse.streams.engine.interface import Record, RecordBatch
from fleetpulse.streams.engine.options import aiokafka_options
from fleetpulse.streams.engine.refusals import TRANSACTION_TIMEOUT_MS
from fleetpulse.streams.engine.replicas import Replica
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.kafka.topics import Topics

_STALL_SECONDS = TRANSACTION_TIMEOUT_MS / 1000 + 15  # A dead worker's transaction ends by then.


@dataclass
class Share:
    """One partition of one stage."""

    entries: dict[bytes, bytes]
    checkpoint: Checkpoint
    began: int
    """Where its input ended as the backup began."""
    records: list[Record]
    """Its input, from the checkpoint or from `began`, whichever is earlier."""


@dataclass
class Snapshot:
    time: int
    tenants: list[Share]
    agents: list[Share]
    traces: list[Share]


async def take(
    settings: Settings, sources: Mapping[str, list[Source]], counts: Mapping[str, int]
) -> Snapshot:
    """`sources` has each changelog's input, and `counts` each topic's partitions."""
    topics, fetcher = Topics(settings.prefix), Fetcher(aiokafka_options(settings))
    order = topics.tenant_changelog, topics.agent_changelog, topics.trace_changelog
    inputs = {
        TP(name, each.partition): TP(each.topic, each.partition)
        for name in order
        for each in sources[name][: counts[topics.sources[name]]]
    }
    async with aclosing(fetcher):
        await fetcher.start()
        began_at, began = now_ms(), await fetcher.end_offsets(inputs.values())
        replicas = {tp: Replica() for tp in inputs}
        # The bulk first, so that the three cuts are only moments apart.
        for names in (order, *((name,) for name in order)):
            stored = (TP(name, number) for name in names for number in range(counts[name]))
            positions = {tp: replicas[tp].position for tp in stored if tp in replicas}
            await _read(fetcher, positions, lambda tp, batch: replicas[tp].apply(batch))

        shares = {
            inputs[tp]: _share(tp, each, sources[tp.topic][tp.partition], began[inputs[tp]])
            for tp, each in replicas.items()
        }
        _check_one_layout(settings.prefix, shares.values())
        starts = {tp: min(each.checkpoint.offset, each.began) for tp, each in shares.items()}
        await _read(fetcher, starts, lambda tp, batch: shares[tp].records.extend(batch.records))
    return Snapshot(began_at, *(_of(shares, topics.sources[name]) for name in order))


def _of(shares: Mapping[TP, Share], topic: str) -> list[Share]:
    return [share for tp, share in shares.items() if tp.topic == topic]


def _share(tp: TP, replica: Replica, source: Source, began: int) -> Share:
    entries = EntryCodec(tp.topic).join(replica.entries)
    value = entries.pop(CHECKPOINT_KEY, None)
    try:
        stored = json.decode(value[1:], type=Checkpoint) if value else None
    except (MsgspecError, UnicodeError):
        raise Failure(f"The checkpoint in {tp.topic}[{tp.partition}] is damaged.") from None
    source = source._replace(partitions=stored.partitions) if stored else source
    return Share(entries, resume(stored, source, tp.topic), began, [])


def _check_one_layout(prefix: str, shares: Iterable[Share]) -> None:
    if len(counts := {each.checkpoint.partitions for each in shares if each.entries}) > 1:
        raise Failure(
            f"{prefix} was scored with both {min(counts)} and {max(counts)} partitions, so an "
            "agent may have two states: use a new prefix and send the actions again."
        )


async def _read(
    fetcher: Fetcher, positions: dict[TP, int], take: Callable[[TP, RecordBatch], None]
) -> None:
    """Up to the high-water marks of now, which waits for the transactions that are open."""
    ends, moved_at = await fetcher.end_offsets(positions), time.monotonic()
    while unread := {tp: start for tp, start in positions.items() if start < ends[tp]}:
        for tp, batch in (await fetcher.fetch(unread)).items():
            if batch.start == unread.get(tp) and batch.end != batch.start:
                take(tp, batch)
                positions[tp], moved_at = batch.end, time.monotonic()
        if time.monotonic() - moved_at > _STALL_SECONDS:
            raise Failure(f"{_named(unread)} cannot be read to the end: run `fleetpulse doctor`.")


def _named(tps: Iterable[TP]) -> str:
    return ", ".join(sorted({tp.topic for tp in tps}))
