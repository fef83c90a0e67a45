"""A request to forget: a tombstone in the actions topic, with a header that says whom.

So it takes its place among the actions, and what was sent before it is forgotten too. Every
partition of the span feed gets it first, or an open trace would bring the name back.
"""

from collections import Counter
from contextlib import closing
from typing import Any, Self
from uuid import uuid4

from msgspec import DecodeError, Struct, field, json

from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.refusal import quote
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.reading import partitions_of
from fleetpulse.streams.kafka.tables import TableWriter
from fleetpulse.streams.kafka.topics import Topics, partition_for

_HEADER = "fleetpulse-forget"


class Forget(Struct, frozen=True):
    tenant: str
    agent: str | None = None
    """With None, the tenant and all its agents."""
    id: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def of(cls, record: Any) -> Self | None:
        """None for any other record. A tombstone without the header is a dead letter."""
        if record.value is None and (text := dict(record.headers).get(_HEADER)):
            try:
                return json.decode(text, type=cls)
            except (DecodeError, UnicodeError):
                return None
        return None

    def __str__(self) -> str:
        tenant = f"the tenant {quote(self.tenant)}"
        return tenant if self.agent is None else f"the agent {quote(self.agent)} of {tenant}"

    @property
    def key(self) -> bytes:
        return routing_key(self.tenant, self.agent)

    @property
    def headers(self) -> list[tuple[str, bytes]]:
        return [(_HEADER, json.encode(self))]

    def covers(self, tenant: str, agent: str) -> bool:
        return tenant == self.tenant and self.agent in (None, agent)

    def partitions(self, count: int) -> list[int]:
        """A tenant's agents are on them all."""
        return [*range(count)] if self.agent is None else [partition_for(self.key, count)]


def send_forget(settings: Settings, request: Forget) -> dict[int, int]:
    """Return its offset in each partition of the actions topic, once Kafka has it."""
    topics = Topics(settings.prefix)
    held = partitions_of(settings, [topics.actions, topics.span_feed])
    counts, entry = Counter(each.topic for each in held), [(request.key, None)]
    with closing(TableWriter(settings, topics.span_feed)) as writer:
        for number in range(counts[topics.span_feed]):
            writer.write(entry, number, request.headers)
    with closing(TableWriter(settings, topics.actions)) as writer:
        numbers = request.partitions(counts[topics.actions])
        return {n: writer.write(entry, n, request.headers)[0] for n in numbers}
