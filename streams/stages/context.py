"""What all the partitions of a worker share: settings, codecs, counters and caps."""

import logging
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from fleetpulse.schemas import catalog
from fleetpulse.schemas.actions import Action
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.ids import IdMemory
from fleetpulse.streams.ingest.otel.guessing import Known
from fleetpulse.streams.kafka.registry import SchemaRegistry
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.stages.admission import Admission
from fleetpulse.streams.stages.schema_lookup import SchemaLookup
from fleetpulse.streams.stages.span_counts import SpanCounts

log = logging.getLogger("fleetpulse.worker")

_LOG_EVERY_SECONDS = 60


@dataclass
class Counters:
    """What this process has done. Records that are read again after a crash count again."""

    actions: defaultdict[type[Action], int] = field(default_factory=lambda: defaultdict(int))
    """Not a Counter, which takes several times as long to add to."""
    refused: Counter[str] = field(default_factory=Counter)
    transitions: Counter[str] = field(default_factory=Counter)
    overflow: Counter[str] = field(default_factory=Counter)
    """By the setting whose cap was reached."""
    duplicates: int = 0
    spans: SpanCounts = field(default_factory=SpanCounts)


class StageContext:
    def __init__(self, settings: Settings, partitions: int, counters: Counters) -> None:
        """Blocks, to register the output schemas if there is a registry to write for."""
        self.settings, self.counters = settings, counters
        self.caps = Admission(settings)
        self.partitions = partitions
        self.fingerprints: dict[int, Known] = {}
        """What each partition of the trace stage that is held here has learnt."""
        self.forgotten: dict[str, Known] = {}
        """By the latest requests, what they took from those. Each partition obeys in its turn."""
        self._logged_at: dict[str, float] = {}
        self.schema_ids: dict[str, int] = {}
        """By output topic."""
        registry = SchemaRegistry(settings.schema_registry) if settings.schema_registry else None
        self.decoder = ActionDecoder(SchemaLookup(registry) if registry else None)
        if registry and settings.output_format == "confluent":
            topics = Topics(settings.prefix)
            for topic, schema in (
                (topics.transitions, catalog.TRANSITION),
                (topics.dormancy, catalog.TRANSITION),
                (topics.dead_letters, catalog.DEAD_LETTER),
            ):
                self.schema_ids[topic] = registry.register(f"{topic}-value", schema.text)

    def is_duplicate(self, ids: IdMemory, action: Action, now: int, settings: Settings) -> bool:
        if ids.admit(action, now, settings):
            while ids.overflow:
                self.overflowed(*ids.overflow.popitem(), action.tenant)
            return False
        self.counters.duplicates += 1
        return True

    def warn(self, subject: str, message: str, error: Exception | None = None) -> None:
        """Log at most one line a minute about each subject."""
        now = time.monotonic()
        if now - self._logged_at.get(subject, -_LOG_EVERY_SECONDS) >= _LOG_EVERY_SECONDS:
            self._logged_at[subject] = now
            log.warning(message, exc_info=error)

    def overflowed(self, cap: str, count: int, tenant: str) -> None:
        self.counters.overflow[cap] += count
        self.warn(cap, f"Tenant {tenant!r} has reached the cap {cap}.")
