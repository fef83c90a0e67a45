"""One scrape: the series of the partitions held now, so that a series leaves with its partition."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from fleetpulse.schemas.actions import KINDS
from fleetpulse.schemas.events import TRANSITION_TYPES
from fleetpulse.schemas.refusal import CODES
from fleetpulse.schemas.times import SECOND_MS
from fleetpulse.scorers.model import Card
from fleetpulse.streams.metrics.catalogue import (
    AGENT_GAUGES,
    RELEVANCE_GAUGES,
    TENANT_GAUGES,
    Gauge,
)
from fleetpulse.streams.stages.holdings import Holdings, in_slices

_PREFIX = "fleetpulse_"
_process = ProcessCollector(registry=None)


class _Snapshot:
    """A collector over cards that were read on the event loop, and no longer change."""

    def __init__(self, own: list[Metric]) -> None:
        self.own = own
        self.agents: list[tuple[tuple[str, ...], Card]] = []
        self.relevance: list[tuple[tuple[str, ...], Card]] = []
        self.tenants: list[tuple[tuple[str, ...], Card]] = []

    def collect(self) -> Iterator[Metric]:
        yield from self.own
        yield from _process.collect()
        yield from _families(AGENT_GAUGES, ("tenant", "agent"), self.agents)
        yield from _families(RELEVANCE_GAUGES, ("tenant", "agent"), self.relevance)
        yield from _families(TENANT_GAUGES, ("tenant",), self.tenants)


async def scrape(holdings: Holdings) -> bytes:
    """The text for /metrics. It is rendered off the event loop, since that can take seconds."""
    snapshot = _Snapshot(list(_worker_families(holdings)))
    async for tenant, agent, card in in_slices(holdings.agent_cards()):
        if card["liveness"]["state"] != "retired":
            snapshot.agents.append(((tenant, agent), card))
    async for tenant, card, roster in in_slices(holdings.tenant_cards()):
        snapshot.tenants.append(((tenant,), card))
        snapshot.relevance += [((tenant, name), {"relevance": rs}) for name, rs in roster.items()]
    return await asyncio.to_thread(generate_latest, snapshot)


def _families(
    gauges: Iterable[Gauge], labels: tuple[str, ...], cards: Sequence[tuple[tuple[str, ...], Card]]
) -> Iterator[Metric]:
    for gauge in gauges:
        names = (*labels, gauge.label) if gauge.label else labels
        family = GaugeMetricFamily(_PREFIX + gauge.name, gauge.help, labels=names)
        for subject, card in cards:
            for own_label, value in gauge.samples(card):
                family.add_metric(subject + own_label, value)
        yield family


def _worker_families(holdings: Holdings) -> Iterator[Metric]:
    counters = holdings.counters
    actions = {kind: counters.actions[record] for kind, record in KINDS.items()}
    # Known labels start at zero, or rate() would miss the first of each.
    refused = dict.fromkeys(CODES, 0) | counters.refused
    transitions = dict.fromkeys(TRANSITION_TYPES, 0) | counters.transitions
    yield _counter("actions", "Actions scored.", "kind", actions)
    yield _counter("actions_refused", "Records that became dead letters.", "reason", refused)
    yield _counter("transitions", "Transitions raised.", "type", transitions)
    yield _counter("overflow", "Times that something did not fit a cap.", "cap", counters.overflow)
    yield CounterMetricFamily(
        _PREFIX + "actions_duplicate", "Actions dropped as repeats of an id.", counters.duplicates
    )

    lag = GaugeMetricFamily(
        _PREFIX + "consumer_lag_records", "Offsets not yet applied.", labels=("topic", "partition")
    )
    clocks: dict[int, int] = {}
    for part in holdings.partitions:
        clocks[part.number] = min(part.clock, clocks.get(part.number, part.clock))
        if part.end is not None:
            lag.add_metric((part.stage.topic, str(part.number)), max(0, part.end - part.position))
    yield lag
    clock = GaugeMetricFamily(
        _PREFIX + "clock_timestamp_seconds",
        "How far the partition has seen. It stands still while the monitor is blind.",
        labels=("partition",),
    )
    for number, time in sorted(clocks.items()):
        clock.add_metric((str(number),), time / SECOND_MS)
    yield clock


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(_PREFIX + name, text, labels=(label,))
    for value, count in counts.items():
        family.add_metric((value,), count)
    return family
