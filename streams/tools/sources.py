"""The inputs of a prefix's stages, as a worker sees them before it restores."""

from typing import Any

from fleetpulse.streams.engine.checkpoint import Source
from fleetpulse.streams.kafka.identity import topic_ids
from fleetpulse.streams.kafka.topics import Topics, group_offsets


def stage_sources(admin: Any, topics: Topics, partitions: int) -> dict[str, list[Source]]:
    """By changelog, and then by partition."""
    ids = topic_ids(admin, topics.inputs)
    committed = group_offsets(admin, topics.group)
    return {
        changelog: [
            Source(topic, number, partitions, ids.get(topic), committed.get((topic, number), 0))
            for number in range(partitions)
        ]
        for changelog, topic in topics.sources.items()
    }
