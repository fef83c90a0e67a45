"""What the two stages share: outputs, counters and caps."""

import logging
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from fleetpulse.schemas import catalog
from fleetpulse.schemas.actions import Action, Dispatch
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_dead_letter, encode_transition
from fleetpulse.schemas.events import DORMANCY_TYPES, DeadLetter, Transition
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.core.caps import Census
from fleetpulse.scorers.core.ids import IdMemory
from fleetpulse.scorers.model import Subject
from fleetpulse.streams.engine.interface import Output
from fleetpulse.streams.kafka.partitioning import partition_for
from fleetpulse.streams.kafka.registry import SchemaRegistry
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.stages.feed import Original
from fleetpulse.streams.stages.schema_lookup import SchemaLookup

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


class Shared:
    """One for a worker, used by all of its partitions."""

    def __init__(self, settings: Settings, partitions: int, counters: Counters) -> None:
        """Blocks, to register the output schemas if there is a registry to write for."""
        self.settings, self.counters = settings, counters
        self.topics = topics = Topics(settings.prefix)
        self.census = Census(settings)
        self.partitions = partitions
        self._logged_at: dict[str, float] = {}
        self._schema_ids: dict[str, int] = {}
        registry = SchemaRegistry(settings.schema_registry) if settings.schema_registry else None
        self.decoder = ActionDecoder(SchemaLookup(registry) if registry else None)
        if registry and settings.output_format == "confluent":
            for topic, schema in (
                (topics.transitions, catalog.TRANSITION),
                (topics.dormancy, catalog.TRANSITION),
                (topics.dead_letters, catalog.DEAD_LETTER),
            ):
                self._schema_ids[topic] = registry.register(f"{topic}-value", schema.text)

    def home(self, tenant: str, agent: str | None) -> int:
        """The partition that holds an agent's or a tenant's state."""
        return _home(tenant, agent, self.partitions)

    def is_repeat(self, ids: IdMemory, action: Action, today: int) -> bool:
        if action.id is None:
            return False
        lasting = type(action) is Dispatch
        if lasting and ids.dispatch_count >= self.settings.max_dispatch_ids:
            lasting = False
            self._overflowed("max_dispatch_ids", 1, action.tenant)
        if ids.admit(action.id, today, lasting):
            return False
        self.counters.duplicates += 1
        return True

    def transition(self, transition: Transition, now: int) -> Output:
        self.counters.transitions[transition.type] += 1
        transition.emitted = now
        topics = self.topics
        topic = topics.dormancy if transition.type in DORMANCY_TYPES else topics.transitions
        value = encode_transition(
            transition, self.settings.output_format, self._schema_ids.get(topic)
        )
        return Output(topic, routing_key(transition.tenant, transition.agent), value)

    def dead_letter(self, original: Original, error: Exception) -> Output:
        """Any error but a `Refused` is our own fault, and is logged with its traceback."""
        topics = self.topics
        place = f"{topics.actions} partition {original.partition}, offset {original.offset}"
        if isinstance(error, Refused):
            code, reason = error.code, error.reason
        else:
            code, reason = "internal", f"fleetpulse failed on it with {type(error).__name__}"
        self.counters.refused[code] += 1
        if self._may_log(code):
            log.warning(
                "Refused the record at %s: %s. `fleetpulse tail --dead-letters` shows them all.",
                *(place, reason),
                exc_info=error if code == "internal" else None,
            )
        letter = DeadLetter(
            time=original.arrival,
            topic=topics.actions,
            partition=original.partition,
            offset=original.offset,
            code=code,
            reason=reason,
            key=original.key,
            value=original.value,
            truncated=original.truncated,
        )
        schema_id = self._schema_ids.get(topics.dead_letters)
        value = encode_dead_letter(letter, self.settings.output_format, schema_id)
        return Output(topics.dead_letters, original.key, value)

    def count_overflow(self, state: Subject) -> None:
        while state.overflow:
            self._overflowed(*state.overflow.popitem(), state.tenant)

    def _overflowed(self, cap: str, count: int, tenant: str) -> None:
        self.counters.overflow[cap] += count
        if self._may_log(cap):
            log.warning("Tenant %r has reached the cap %s.", tenant, cap)

    def _may_log(self, subject: str) -> bool:
        """A flood of one fault gets a line a minute."""
        now = time.monotonic()
        if now - self._logged_at.get(subject, -_LOG_EVERY_SECONDS) < _LOG_EVERY_SECONDS:
            return False
        self._logged_at[subject] = now
        return True


@lru_cache(maxsize=2**15)
def _home(tenant: str, agent: str | None, partitions: int) -> int:
    return partition_for(routing_key(tenant, agent), partitions)
