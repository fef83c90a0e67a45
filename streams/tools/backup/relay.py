"""Carries the relay's place in the Collector's topic over to the new prefix's group."""

import logging
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import NoError

from fleetpulse.schemas.refusal import quote
from fleetpulse.streams.kafka.identity import topic_ids
from fleetpulse.streams.kafka.topics import group_offsets
from fleetpulse.streams.tools.backup.file import Relayed

log = logging.getLogger("fleetpulse.restore")


def read_offsets(admin: Any, group: str) -> list[Relayed]:
    """Before the snapshot. What is relayed in between comes twice, and is dropped as a repeat."""
    done = group_offsets(admin, group)
    ids = topic_ids(admin, {tp.topic for tp in done}) if done else {}
    return [
        Relayed(topic, {tp.partition: offset for tp, offset in done.items() if tp.topic == name})
        for name, topic in ids.items()
    ]


def commit_offsets(admin: Any, group: str, relayed: list[Relayed]) -> None:
    for each in relayed:
        name = each.topic.name
        if topic_ids(admin, [name]).get(name) != each.topic:
            log.warning(
                "The Collector's topic %s is not the one that was backed up. Workers will read it "
                "from its start, unless you set the offsets of the group %s.",
                *(quote(name), group),
            )
            continue
        offsets = {TopicPartition(name, n): OffsetAndMetadata(at) for n, at in each.offsets.items()}
        for error in admin.alter_group_offsets(group, offsets).values():
            if error is not NoError:
                raise error()
