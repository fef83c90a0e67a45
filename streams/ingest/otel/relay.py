"""Strips the spans in the Collector's Kafka topic, and passes them on to the span feed."""

import logging
import threading
import time
from contextlib import closing
from typing import Any

from fleetpulse.schemas import catalog
from fleetpulse.schemas.encoding import encode_dead_letter
from fleetpulse.schemas.events import DeadLetter
from fleetpulse.schemas.refusal import Refused
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.backoff import backoff_seconds
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.errors import Failure, as_refusal
from fleetpulse.streams.ingest.otel.decoding import DecodedSpans, decode_spans, encoding_of
from fleetpulse.streams.ingest.otel.records import pack
from fleetpulse.streams.ingest.otel.span import Span
from fleetpulse.streams.kafka.connection import BrokerAway, admin_client, explained
from fleetpulse.streams.kafka.creation import create_topics
from fleetpulse.streams.kafka.producer import ActionProducer
from fleetpulse.streams.kafka.reading import committed_consumer, poll_group
from fleetpulse.streams.kafka.registry import SchemaRegistry
from fleetpulse.streams.kafka.topics import Topics, partition_counts

log = logging.getLogger("fleetpulse.otlp")

_POLL_MS = 500
_TIMEOUT_MS = 10_000
_WARN_EVERY_SECONDS = 60


class TraceRelay:
    """Offsets are committed only once Kafka has the spans. After a failure it reads again."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._settings, self._topic = settings, topic
        self._producer = ActionProducer(settings)
        self._failures = 0
        self._quiet_until: dict[str, float] = {}

    def start(self) -> None:
        threading.Thread(target=self._run, name="otlp-relay", daemon=True).start()

    def _run(self) -> None:
        while True:
            self._failures += 1
            try:
                self._ensure_topic()
                with explained(self._settings), closing(self._consumer()) as consumer:
                    self._follow(consumer)
            except Exception as error:
                # A foreign error's text might quote a record.
                cause = str(error) if isinstance(error, Failure) else f"{type(error).__name__}."
                self._warn("stalled", f"Traces in {self._topic} have to wait: {cause}")
                if isinstance(error, BrokerAway):
                    self._failures = 0  # The clock waits for this topic, so come back promptly.
            time.sleep(backoff_seconds(self._failures))

    def _ensure_topic(self) -> None:
        """A broker that created it for the Collector would give it one partition."""
        settings, actions = self._settings, Topics(self._settings.prefix).actions
        with admin_client(settings) as admin:
            counts = partition_counts(admin, [self._topic, actions], "read")
            if self._topic not in counts:
                create_topics(
                    admin, settings, [self._topic], counts.get(actions, settings.partitions)
                )

    def _follow(self, consumer: Any) -> None:
        """Until the topic is deleted."""
        consumer.subscribe([self._topic])
        while consumer.partitions_for_topic(self._topic):
            self._forward(poll_group(consumer, _POLL_MS, max_records=100))
            # Also when nothing came: a transaction's marker moves the position too.
            if consumer.assignment():
                consumer.commit(timeout_ms=_TIMEOUT_MS)
                self._failures = 0

    def _forward(self, records: list[Any]) -> None:
        spans: list[Span] = []
        letters: list[DeadLetter] = []
        for record in records:
            batch = self._read(record)
            spans += batch.spans
            letters += [self._dead_letter(record, refusal) for refusal in batch.examples.values()]
        if spans:
            self._producer.send_records(Topics(self._settings.prefix).span_feed, pack(spans))
        if letters:
            self._send_dead_letters(letters)

    def _read(self, record: Any) -> DecodedSpans:
        data = record.value or b""
        arrival_ms = max(record.timestamp, now_ms())
        try:
            return decode_spans(data, encoding_of(data), self._settings, arrival_ms=arrival_ms)
        except Exception as error:  # One record must not stop the topic, and with it the clock.
            refusal = as_refusal(error)
        return DecodedSpans(examples={refusal.code: refusal})

    def _dead_letter(self, record: Any, refusal: Refused) -> DeadLetter:
        """Without the record's bytes, which may hold prompts."""
        place = f"{record.topic}[{record.partition}] at offset {record.offset}"
        self._warn(refusal.code, f"Refused traces in {place}: {refusal.reason}.")
        return DeadLetter(
            time=max(record.timestamp, 0),
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            code=refusal.code,
            reason=refusal.reason,
            key=None,
            value=None,
        )

    def _send_dead_letters(self, letters: list[DeadLetter]) -> None:
        settings, schema_id = self._settings, None
        topic = Topics(settings.prefix).dead_letters
        if settings.schema_registry and settings.output_format == "confluent":
            registry = SchemaRegistry(settings.schema_registry)
            schema_id = registry.register(f"{topic}-value", catalog.DEAD_LETTER.text)
        values = [encode_dead_letter(each, settings.output_format, schema_id) for each in letters]
        self._producer.send_records(topic, ((None, value) for value in values))

    def _consumer(self) -> Any:
        session_ms = round(self._settings.session_timeout_seconds * 1000)
        return committed_consumer(
            self._settings,
            group_id=Topics(self._settings.prefix).otlp_group,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=session_ms // 4,
            metadata_max_age_ms=2000,  # The topic may be deleted, or grow.
        )

    def _warn(self, subject: str, message: str) -> None:
        if (now := time.monotonic()) >= self._quiet_until.get(subject, 0):
            self._quiet_until[subject] = now + _WARN_EVERY_SECONDS
            log.warning("%s", message)
