"""Gauges by way of prometheus_client, for the series that are few."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric

from fleetpulse.scorers.model import Card
from fleetpulse.streams.serve.metrics.catalogue import PREFIX, Gauge

Labelled = tuple[tuple[str, ...], Card]
"""A card, with the values of its subject's labels."""


def family(gauge: Gauge, labels: tuple[str, ...], cards: Sequence[Labelled]) -> Metric:
    names = (*labels, gauge.label) if gauge.label else labels
    metric = GaugeMetricFamily(PREFIX + gauge.name, gauge.help, labels=names)
    for subject, card in cards:
        for own_label, value in gauge.samples(card):
            metric.add_metric(subject + own_label, value)
    return metric


def render(*families: Metric) -> bytes:
    return generate_latest(_Collector(families))


@dataclass
class _Collector:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families
