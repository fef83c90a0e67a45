"""One partition of the trace stage with no broker, committing and replaying as the engine does."""

from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import decode_dead_letter
from fleetpulse.schemas.times import MAX_TIME_MS
from fleetpulse.streams.engine.entries import EntryCodec
from fleetpulse.streams.engine.interface import Outbox, Restored, Uptime, Watermarks
from fleetpulse.streams.ingest.otel.assembler import Assembler
from fleetpulse.streams.ingest.otel.decoding import decode_spans
from fleetpulse.streams.ingest.otel.guessing import Fingerprints
from fleetpulse.streams.ingest.otel.records import pack
from fleetpulse.streams.ingest.otel.trace import Trace
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.stages.base import Sinks
from fleetpulse.streams.stages.context import Counters, StageContext
from fleetpulse.streams.stages.traces import TracePartition
from tests.support.spans import START_MS, as_json
from tests.support.stages import Record

_decode = ActionDecoder().decode


class TraceDriver:
    """`actions`, `dead_letters` and `changelog` hold only what has been committed."""

    def __init__(self, settings, now=START_MS, changelog=None, beside=None):
        """`beside` is the driver of another partition of the same worker."""
        self._beside = beside
        self.settings, self.now, self.counters = settings, now, Counters()
        self.sinks = Sinks(*(getattr(Topics(settings.prefix), name) for name in Sinks._fields))
        self.log, self.changelog = [], changelog or {}
        self.actions, self.dead_letters = [], []
        self.written_bytes = self._checkpoint = self._emitted = 0
        self.crash()

    def send(self, *spans, **options):
        """Export OTLP/JSON spans, commit, and return the actions that came of it."""
        decoded = decode_spans(as_json(*spans, **options), "json", self.settings)
        assert not decoded.refused
        self.append(pack(decoded.spans))
        return self.commit()

    def append(self, records):
        start = len(self.log)
        self.log += [Record(start + n, self.now, *record) for n, record in enumerate(records)]
        self.stage.apply(self.log[start:], self.now, self.now)

    def forget(self, request):
        self.append([(request.key, None, request.headers)])

    def move_to(self, now):
        self.now = now
        self.stage.on_watermark(Watermarks(now, now, now, 0), now)
        return self.commit()

    def commit(self, checkpoint=False):
        outbox, before = self._outbox, len(self.actions)
        values = outbox.urgent | (outbox.dirty if checkpoint else set())
        if values or outbox.outputs or checkpoint:
            self._emitted = len(self.log)
        if checkpoint:
            self._checkpoint = len(self.log)
        for entry in (entry for value in values for entry in value.entries()):
            for key, value in self._codec.split(*entry):
                self.written_bytes += len(value or b"")
                self.changelog.update({key: value}) if value else self.changelog.pop(key, None)
        for output in outbox.outputs:
            if output.topic == self.sinks.actions:
                self.actions.append(_decode(output.value, MAX_TIME_MS))
            else:
                self.dead_letters.append(decode_dead_letter(output.value))
        outbox.dirty -= values
        outbox.urgent.clear()
        outbox.outputs.clear()
        return self.actions[before:]

    def crash(self):
        """Lose all that is not committed, restore, and read on from the last checkpoint."""
        self._outbox, self._codec = Outbox(), EntryCodec("traces")
        entries = self._codec.join(dict(self.changelog))
        number, beside = int(bool(self._beside)), self._beside
        restored = Restored(number, entries, {}, self._emitted, self.now, self._outbox, Uptime())
        self.context = beside.context if beside else StageContext(self.settings, 1, self.counters)
        self.stage = TracePartition(self.context, self.sinks, restored)
        self.stage.apply(self.log[self._checkpoint :], self.now, self.now)


def assembled(spans, settings):
    """The actions of one whole trace, as a file of it gives them."""
    return (
        Assembler(Trace(), Fingerprints({}), settings, settings.otel_max_spans).add(spans).actions
    )
