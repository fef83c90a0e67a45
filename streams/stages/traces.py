"""One partition of the trace stage: stripped spans in, actions out.

A trace is stored as soon as it is first seen, with every output, and when it is deleted. So in a
replay, a record before `emitted` whose trace is not in the table belongs to a deleted one.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import msgpack

from fleetpulse.schemas.encoding import encode_action
from fleetpulse.schemas.keys import routing_key
from fleetpulse.schemas.times import DAY_MS, MINUTE_MS, SECOND_MS
from fleetpulse.scorers.core.timers import Timers
from fleetpulse.scorers.model import NEVER
from fleetpulse.streams.engine.interface import Output, Record, Restored, Watermarks
from fleetpulse.streams.errors import Failure
from fleetpulse.streams.ingest.otel.assembler import Assembled, Assembler
from fleetpulse.streams.ingest.otel.guessing import Fingerprints, Known
from fleetpulse.streams.ingest.otel.records import unpack
from fleetpulse.streams.ingest.otel.trace import Trace
from fleetpulse.streams.kafka.forgetting import Forget
from fleetpulse.streams.stages import feed, layout
from fleetpulse.streams.stages.base import Sinks, StagePartition, partition_of
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.live_trace import FingerprintsEntry, LiveTrace, Queue, TraceEntry

FINISHED_MS = 10 * MINUTE_MS  # for late spans, evaluations and an exporter's retries
UNFINISHED_MS = DAY_MS
_RECORDS_A_STEP, _TRACES_A_STEP = 25, 500  # a few milliseconds of work
_REQUESTS_KEPT = 1000
_CAP = "otel_max_spans"


class TracePartition(StagePartition[TraceEntry]):
    def __init__(self, context: StageContext, sinks: Sinks, restored: Restored) -> None:
        super().__init__(context, sinks, restored)
        self.traces: dict[bytes, LiveTrace] = restored.store
        self._uptime = restored.uptime
        self.size = 0
        """In spans."""
        self._finished, self._unfinished = Queue(), Queue()
        self._unnamed: Timers[bytes] = Timers()

        changelog = layout.Changelog(restored.entries)
        known: Known = {}
        changelog.restore("fingerprints", lambda v: known.update(msgpack.decode(v, type=Known)))
        context.fingerprints[self._number] = known
        self._fingerprints = Fingerprints(known, context.fingerprints.values())
        self._fingerprints_entry = FingerprintsEntry(known)
        changelog.restore("trace", self._restore)
        for trace_id, live in sorted(self.traces.items(), key=lambda item: _age(item[1])):
            self.size += live.size
            self._enqueue(trace_id, live)

    def apply_in_steps(self, records: Sequence[Record], now: int, arrived: int) -> Iterator[None]:
        for number, record in enumerate(records, 1):
            if not number % _RECORDS_A_STEP:
                yield
            if request := Forget.of(record):
                if record.offset >= self._emitted:  # or what it changed has been stored
                    yield from self._forget(request)
                continue
            try:
                self._take(record, now)
            except Failure:
                raise
            except Exception as error:
                # Without its bytes: another program's record may hold prompts.
                original = feed.Original(self._number, record.offset, now, None, None)
                self._refuse(record.offset, original, error, self._sinks.span_feed)
        if self._fingerprints.changed:
            self._fingerprints.changed = False
            self._outbox.urgent.add(self._fingerprints_entry)

    def on_watermark(self, watermarks: Watermarks, now: int) -> None:
        settings, time = self._settings, watermarks.local
        silence = settings.silence_seconds * SECOND_MS
        # After an outage or the loss of a worker, exporters may still be retrying.
        since = max(watermarks.connected_at, self._uptime.rebalanced)
        if time < since + min(settings.grace_seconds * SECOND_MS, silence or NEVER):
            return
        for _, trace_id in self._unnamed.pop(time):
            live = self.traces[trace_id]
            self._send(trace_id, live, self._assembler(live).give_up_waiting())
        for trace_id in self._finished.quiet_since(time - FINISHED_MS):
            self._remove(trace_id)
        for trace_id in self._unfinished.quiet_since(time - silence - UNFINISHED_MS):
            branches = self._remove(trace_id).trace.branches.values()
            unowned = Counter((span.service, "unowned") for each in branches for span in each.held)
            self._context.counters.spans.ignore(unowned)

    def close(self) -> None:
        del self._context.fingerprints[self._number]

    @property
    def _max_spans(self) -> int:
        """This partition's share of the worker's cap."""
        return self._settings.otel_max_spans // len(self._context.fingerprints)

    def _restore(self, value: bytes, name: str) -> None:
        self.traces[bytes.fromhex(name)] = msgpack.decode(value, type=LiveTrace)

    def _take(self, record: Record, now: int) -> None:
        trace_id = record.key or b""
        live = self.traces.get(trace_id)
        if record.offset <= live.offset if live else record.offset < self._emitted:
            return
        spans = unpack(trace_id, record.value, self._sinks.span_feed)
        if live is None:
            live = self.traces[trace_id] = LiveTrace(Trace(), spans[0].tenant)
            self._outbox.urgent.add(TraceEntry(trace_id, self.traces))
        live.offset, live.arrived = record.offset, now
        self._outbox.dirty.add(TraceEntry(trace_id, self.traces))
        try:
            self._send(trace_id, live, self._assembler(live).add(spans), feed.Posted.of(record))
        finally:
            self._changed(trace_id, live)
        self._context.counters.spans.receive(spans)
        self._evict(keep=trace_id)

    def _forget(self, request: Forget) -> Iterator[None]:
        latest = self._context.forgotten
        if (theirs := latest.get(request.id)) is None:
            theirs = latest[request.id] = self._fingerprints.only_of(request.covers)
            if len(latest) > _REQUESTS_KEPT:
                del latest[next(iter(latest))]
        for number, (trace_id, live) in enumerate(list(self._unfinished.items()), 1):
            if not number % _TRACES_A_STEP:
                yield
            assembler = Assembler(live.trace, Fingerprints(theirs), self._settings, self._max_spans)
            if assembler.forget(request.covers):
                self._outbox.urgent.add(TraceEntry(trace_id, self.traces))
                self._context.counters.spans.ignore(assembler.out.ignored)
                self._changed(trace_id, live)
        self._fingerprints.forget(request.covers)

    def _changed(self, trace_id: bytes, live: LiveTrace) -> None:
        before, live.size = live.size, live.trace.size
        self.size += live.size - before
        self._enqueue(trace_id, live)

    def _assembler(self, live: LiveTrace) -> Assembler:
        return Assembler(live.trace, self._fingerprints, self._settings, self._max_spans)

    def _send(
        self,
        trace_id: bytes,
        live: LiveTrace,
        assembled: Assembled,
        post: feed.Posted | None = None,
    ) -> None:
        context, topic = self._context, self._sinks.actions
        headers = [*feed.TRACED, *post.headers()] if post else feed.TRACED
        for action in assembled.actions:
            key = routing_key(action.tenant, action.agent)
            number = partition_of(action.tenant, action.agent, context.partitions)
            self._outbox.outputs.append(
                Output(topic, key, encode_action(action), number, headers=headers)
            )
        if assembled.actions:
            self._outbox.urgent.add(TraceEntry(trace_id, self.traces))
        context.counters.spans.ignore(assembled.ignored)
        if assembled.overflow:
            context.overflowed(_CAP, assembled.overflow, live.tenant)

    def _enqueue(self, trace_id: bytes, live: LiveTrace) -> None:
        self._dequeue(trace_id)
        (self._unfinished if live.trace.unfinished else self._finished)[trace_id] = live
        silence_seconds = self._settings.of(live.tenant).silence_seconds
        if silence_seconds and (live.trace.held or live.trace.retries):
            self._unnamed.set(trace_id, live.arrived + round(silence_seconds * SECOND_MS))

    def _dequeue(self, trace_id: bytes) -> None:
        self._unnamed.discard(trace_id)
        for queue in (self._finished, self._unfinished):
            queue.pop(trace_id, None)

    def _evict(self, keep: bytes) -> None:
        """Finished traces go first, since little is lost with them."""
        for queue in (self._finished, self._unfinished):
            while self.size > self._max_spans and (trace_id := next(iter(queue), keep)) != keep:
                live = self._remove(trace_id)
                if queue is self._unfinished:
                    self._send(trace_id, live, self._assembler(live).abandon())
                    self._context.overflowed(_CAP, live.size, live.tenant)

    def _remove(self, trace_id: bytes) -> LiveTrace:
        self._dequeue(trace_id)
        self._outbox.urgent.add(TraceEntry(trace_id, self.traces))
        live = self.traces.pop(trace_id)
        self.size -= live.size
        return live


def _age(live: LiveTrace) -> tuple[int, int]:
    return live.arrived, live.offset
