"""What a partition of any stage does: track what changed, and write to the sinks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from time import monotonic
from typing import Any, Generic, NamedTuple, Self, TypeVar

from fleetpulse.schemas.encoding import encode_dead_letter, encode_transition
from fleetpulse.schemas.events import (
    DORMANCY_TYPES,
    FORGOTTEN_TYPES,
    LATE_HEADER,
    DeadLetter,
    Transition,
)
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.attention import Who
from fleetpulse.scorers.core.ids import IdMemory
from fleetpulse.scorers.model import NEVER, Subject, View
from fleetpulse.streams.engine.interface import Output, Record, Restored, StoreValue, Watermarks
from fleetpulse.streams.errors import as_refusal
from fleetpulse.streams.kafka.topics import partition_for
from fleetpulse.streams.stages.admission import Admission
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.feed import Original
from fleetpulse.streams.stages.lag import Lag

_LATE = ((LATE_HEADER, b"1"),)


class Sinks(NamedTuple):
    """The names of the topics that the stages write to."""

    actions: str
    """From the trace stage, or on the way from another partition to its agent's."""
    tenant_feed: str
    transitions: str
    dormancy: str
    dead_letters: str
    span_feed: str
    """Only named, in the dead letters of the stage that reads it."""

    @classmethod
    def of(cls, *topics: Any) -> Self:
        return cls(*(topic.get_topic_name() for topic in topics))


@lru_cache(maxsize=2**15)
def partition_of(tenant: str, agent: str | None, partitions: int) -> int:
    return partition_for(routing_key(tenant, agent), partitions)


V = TypeVar("V", bound=StoreValue)


class StagePartition(Generic[V]):
    def __init__(self, context: StageContext, sinks: Sinks, restored: Restored) -> None:
        self.view = View(restored.watermark, context.settings)
        self.loaded_at = monotonic()
        self._context, self._settings, self._sinks = context, context.settings, sinks
        self._number, self._outbox = restored.partition, restored.outbox
        self._emitted, self._format = restored.emitted, context.settings.output_format
        self._bursts: dict[V, tuple[IdMemory, Settings]] = {}
        self._forgotten: dict[Who, int] = {}
        """When each was forgotten, while that may still be now."""
        self._forgotten_by = 0
        self._lag = Lag(context.settings)

    @property
    def caps(self) -> Admission:
        return self._context.caps

    def apply(self, records: Sequence[Record], now: int, arrived: int) -> None:
        for _ in self.apply_in_steps(records, now, arrived):
            pass

    def apply_in_steps(self, records: Sequence[Record], now: int, arrived: int) -> Iterator[None]:
        raise NotImplementedError

    def flush(self) -> Iterator[int]:
        return iter(())

    def resume(self, now: int) -> bool:
        return False

    def tidy(self, now: int) -> bool:
        return False

    def _move_view(self, watermark: int) -> None:
        self._lag.note(self.view.now, watermark)
        self.view = View(watermark, self._settings)

    def _note_burst(self, live: V, ids: IdMemory, settings: Settings) -> None:
        if ids.in_burst:
            self._bursts[live] = ids, settings

    def _end_bursts(self, watermarks: Watermarks) -> None:
        """Free the ids of a burst whose sender has fallen quiet."""
        for live, (ids, settings) in list(self._bursts.items()):
            ends_at = ids.burst_ends_at(settings, watermarks.connected_at)
            if ends_at <= watermarks.global_ or ends_at == NEVER:
                del self._bursts[live]
                ids.end_burst()
                self._outbox.dirty.add(live)

    def _mark_changed(self, live: V, state: Subject, raised: list[Transition], now: int) -> None:
        self._outbox.dirty.add(live)
        while state.overflow:
            self._context.overflowed(*state.overflow.popitem(), state.tenant)
        if raised:
            self._emit(raised, now)
            self._outbox.urgent.add(live)

    def _delete(self, live: V, keys: Iterable[bytes]) -> None:
        """With the next transaction, so that a replay finds it gone."""
        self._outbox.dirty.discard(live)
        self._outbox.urgent.discard(live)
        self._bursts.pop(live, None)
        self._outbox.deleted += keys

    def _emit(self, transitions: Iterable[Transition], now: int) -> None:
        sinks, schema_ids = self._sinks, self._context.schema_ids
        if self._forgotten and now > self._forgotten_by:
            self._forgotten.clear()
        for transition in transitions:
            self._context.counters.transitions[transition.type] += 1
            transition.emitted = self._stamp(transition, now)
            topic = sinks.dormancy if transition.type in DORMANCY_TYPES else sinks.transitions
            key = routing_key(transition.tenant, transition.agent)
            value = encode_transition(transition, self._format, schema_ids.get(topic))
            headers = _LATE if self._lag.explains(transition, self.view.now) else ()
            self._outbox.outputs.append(Output(topic, key, value, headers=headers))

    def _stamp(self, transition: Transition, now: int) -> int:
        """The history tells a name's lives apart by `emitted`, and a batch has one `now`."""
        who = transition.tenant, transition.agent
        emitted = max(now, self._forgotten.get(who, 0) + 1)
        if transition.type in FORGOTTEN_TYPES:
            self._forgotten[who], self._forgotten_by = emitted, max(emitted, self._forgotten_by)
        return emitted

    def _refuse(
        self, offset: int, original: Original, error: Exception, source: str | None = None
    ) -> None:
        """Write a dead letter. Any error but a `Refused` is a bug, so its traceback is logged."""
        if offset < self._emitted:
            return
        refusal = as_refusal(error)
        code, reason = refusal.code, refusal.reason
        context, topic = self._context, self._sinks.dead_letters
        source = source or self._sinks.actions
        context.counters.refused[code] += 1
        context.warn(
            code,
            f"Refused the record at {source} partition {original.partition}, offset "
            f"{original.offset}: {reason}. `fleetpulse tail --dead-letters` shows them all.",
            error if code == "internal" else None,
        )
        letter = DeadLetter(
            time=original.arrival,
            topic=source,
            partition=original.partition,
            offset=original.offset,
            code=code,
            reason=reason,
            key=original.key,
            value=original.value,
            truncated=original.truncated,
        )
        value = encode_dead_letter(letter, self._format, context.schema_ids.get(topic))
        self._outbox.outputs.append(Output(topic, original.key, value))
