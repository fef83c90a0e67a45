"""The fields that every kind of action has, and the step from arguments to a record."""

import os
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TypedDict

from fleetpulse.schemas.rules import MAX_ACTION_BYTES, too_large
from fleetpulse.schemas.validation import action_from_mapping
from fleetpulse.streams.kafka.courier import Record


class TenantEnvelope(TypedDict, total=False):
    id: str | None
    time: datetime | float | str | None
    tenant: str | None
    session: str | None


class AgentEnvelope(TenantEnvelope, total=False):
    agent: str | None


def record_of(fields: Mapping[str, object]) -> Record:
    """Check an action as a worker would, giving it an id and a time. Raises ValueError."""
    if isinstance(moment := fields.get("time"), datetime):
        fields = {**fields, "time": moment.astimezone(UTC).isoformat()}
    action = action_from_mapping(fields, arrival_ms=time.time_ns() // 1_000_000)
    if action.id is None:
        action.id = os.urandom(12).hex()  # Not `random`, which agents seed and forks share.
    record = Record.of(action)
    if len(record.value) > MAX_ACTION_BYTES:
        raise too_large(len(record.value))
    return record
