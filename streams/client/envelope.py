"""The fields that every kind of action has."""

from datetime import datetime
from typing import TypedDict


class TenantEnvelope(TypedDict, total=False):
    id: str | None
    time: datetime | float | str | None
    tenant: str | None
    session: str | None


class AgentEnvelope(TenantEnvelope, total=False):
    agent: str | None
    run: str | None
    trace: str | None
    instance: str | None
    version: str | None
    attended: bool
