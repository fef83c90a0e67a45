"""Prometheus's text format for agents' gauges, which are too many for prometheus_client."""

from collections.abc import Sequence
from typing import Any

from fleetpulse.scorers.model import Card
from fleetpulse.streams.serve.metrics.catalogue import PREFIX, Gauge

_BATCH = 50  # agents: a few milliseconds of work


class AgentText:
    """Takes agents one by one. The format wants each gauge's lines together, so each has a list."""

    def __init__(self, gauges: Sequence[Gauge]) -> None:
        self._chunks = {gauge: [_header(gauge)] for gauge in gauges}
        self._sections = {gauge.section for gauge in gauges}
        self._batch: list[tuple[str, Card]] = []

    def add(self, tenant: str, agent: str, figures: Card) -> None:
        self._batch.append((f'agent="{_escape(agent)}",tenant="{_escape(tenant)}"', figures))
        if len(self._batch) >= _BATCH:
            self._write_batch()

    def chunks(self) -> list[bytes]:
        self._write_batch()
        return [chunk for chunks in self._chunks.values() for chunk in chunks]

    def _write_batch(self) -> None:
        batch, self._batch = self._batch, []
        known = {
            name: [(labels, section) for labels, figures in batch if (section := figures[name])]
            for name in self._sections
        }
        for gauge, chunks in self._chunks.items():
            chunks.append("".join(_lines(gauge, known[gauge.section])).encode())


def _header(gauge: Gauge) -> bytes:
    name = PREFIX + gauge.name
    return f"# HELP {name} {gauge.help}\n# TYPE {name} gauge\n".encode()


def _lines(gauge: Gauge, agents: list[tuple[str, Card]]) -> list[str]:
    name, label = PREFIX + gauge.name, gauge.label
    read: Any = gauge.read  # `label` says whether it gives one value or several
    if label is None:
        return [
            f"{name}{{{labels}}} {float(value)!r}\n"
            for labels, section in agents
            if (value := read(section)) is not None
        ]
    # These labels' values are our own words, and need no escaping.
    return [
        f'{name}{{{labels},{label}="{key}"}} {float(value)!r}\n'
        for labels, section in agents
        if (values := read(section))
        for key, value in values.items()
        if value is not None
    ]


def _escape(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
