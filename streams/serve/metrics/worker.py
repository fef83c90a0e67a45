"""The series about the worker itself."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from fleetpulse.schemas.actions import KINDS
from fleetpulse.schemas.events import TRANSITION_TYPES
from fleetpulse.schemas.mutes import Scope
from fleetpulse.schemas.refusal import CODES
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.streams.clock import now_ms
from fleetpulse.streams.kafka.mutes import MuteFollower
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.serve.metrics.text import PREFIX
from fleetpulse.streams.stages.context import Counters
from fleetpulse.streams.stages.local_state import LocalState
from fleetpulse.streams.stages.span_counts import SpanCounts

_process = ProcessCollector(registry=None)


@dataclass
class _Collector:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def worker_text(local_state: LocalState) -> bytes:
    families = [*_process.collect(), *_counters(local_state.counters), *_partitions(local_state)]
    return generate_latest(_Collector([*families, *_mutes(local_state.mutes)]))


def unexported_text(scores: int, relevance: int) -> bytes:
    family = GaugeMetricFamily(
        PREFIX + "unexported_agents",
        "Agents left without these series by max_exported_agents.",
        labels=("series",),
    )
    family.add_metric(("scores",), scores)
    family.add_metric(("relevance",), relevance)
    return generate_latest(_Collector([family]))


def _counters(counters: Counters) -> Iterator[Metric]:
    actions = {kind: counters.actions[record] for kind, record in KINDS.items()}
    # Known labels start at zero, or rate() would miss the first of each.
    refused = dict.fromkeys(CODES, 0) | counters.refused
    transitions = dict.fromkeys(TRANSITION_TYPES, 0) | counters.transitions
    yield _counter("actions", "Actions scored.", "kind", actions)
    yield _counter("actions_refused", "Records that became dead letters.", "reason", refused)
    yield _counter("transitions", "Transitions raised.", "type", transitions)
    yield _counter("overflow", "Times that something did not fit a cap.", "cap", counters.overflow)
    yield CounterMetricFamily(
        PREFIX + "actions_duplicate", "Actions dropped as repeats of an id.", counters.duplicates
    )
    yield from _spans(counters.spans)


def _spans(spans: SpanCounts) -> Iterator[Metric]:
    read = spans.received.total()
    yield CounterMetricFamily(PREFIX + "spans", "Spans read by the trace stage.", read)
    ignored = {reason: spans.ignored_for(reason) for reason in ("repeated", "unowned")}
    yield _counter("spans_ignored", "Spans seen before, and steps of no run.", "reason", ignored)
    by_service = CounterMetricFamily(
        PREFIX + "spans_without_action",
        "Spans and log records that gave no action.",
        labels=("service", "reason"),
    )
    for labels, count in spans.ignored.items():
        by_service.add_metric(labels, count)
    yield by_service


def _partitions(local_state: LocalState) -> Iterator[Metric]:
    engine = local_state.engine
    yield GaugeMetricFamily(
        PREFIX + "worker_ready",
        "1 with state loaded and the broker in reach.",
        int(local_state.ready),
    )
    yield GaugeMetricFamily(
        PREFIX + "partitions",
        "The partitions that all workers together must hold.",
        engine.partition_count if engine else local_state.settings.partitions,
    )
    lost = dict.fromkeys(Topics(local_state.settings.prefix).inputs, 0)
    lost.update(engine.lost if engine else {})
    yield _counter(
        "lost_records", "Offsets that were deleted before they were read.", "topic", lost
    )
    lag = GaugeMetricFamily(
        PREFIX + "consumer_lag_records", "Offsets not yet applied.", labels=("topic", "partition")
    )
    clocks: dict[int, int] = {}
    for part in local_state.partitions:
        clocks[part.number] = min(part.clock, clocks.get(part.number, part.clock))
        if part.end is not None:
            lag.add_metric((part.topic, str(part.number)), max(0, part.end - part.position))
    yield lag
    clock = GaugeMetricFamily(
        PREFIX + "clock_timestamp_seconds",
        "How far the partition has seen. It stands still while the monitor is blind.",
        labels=("partition",),
    )
    replaying = {part.number for part in local_state.partitions if part.replaying}
    for number in sorted(engine.whole - replaying if engine else ()):
        clock.add_metric((str(number),), clocks[number] / SECOND_MS)
    yield clock
    warm = GaugeMetricFamily(
        PREFIX + "standby_ready",
        "1 once this worker's standby of the partition has caught up.",
        labels=("partition",),
    )
    for number, is_warm in sorted(engine.standbys.items() if engine else ()):
        warm.add_metric((str(number),), is_warm)
    yield warm


def _mutes(follower: MuteFollower) -> Iterator[Metric]:
    """Nothing until they have been read, so that a restart does not look like the end of a mute."""
    if not follower.loaded:
        return
    active = follower.mutes.active(now_ms())
    yield GaugeMetricFamily(PREFIX + "mutes", "The mutes that hold now.", len(active))
    ends = GaugeMetricFamily(
        PREFIX + "mute_end_timestamp_seconds",
        "When a mute ends. An empty label matches anything.",
        labels=Scope._fields,
    )
    for mute in active:
        ends.add_metric([each or "" for each in mute.scope], mute.until / SECOND_MS)
    yield ends


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(PREFIX + name, text, labels=(label,))
    for value, count in counts.items():
        family.add_metric((value,), count)
    return family
