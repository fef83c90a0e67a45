"""Prometheus's text format for the models' gauges, which are too many for prometheus_client."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.declaration import Gauge

PREFIX = "fleetpulse_"

_SUBJECTS_AT_ONCE = 50  # a few milliseconds of work


class GaugeText:
    """Takes subjects one by one. The format wants a gauge's lines together, so each has a list."""

    def __init__(
        self, level: str, gauges: Mapping[str, Sequence[Gauge[Any]]], settings: ScoringSettings
    ) -> None:
        """`gauges` are by the section of the figures that they read."""
        self._prefix, self._gauges, self._settings = f"{PREFIX}{level}_", gauges, settings
        self._chunks = {gauge: [self._header(gauge)] for each in gauges.values() for gauge in each}
        self._waiting: list[tuple[str, Mapping[str, Any]]] = []

    def add(self, figures: Mapping[str, Any], **labels: str) -> None:
        pairs = ",".join([f'{name}="{_escape(value)}"' for name, value in labels.items()])
        self._waiting.append((pairs, figures))
        if len(self._waiting) >= _SUBJECTS_AT_ONCE:
            self._write()

    def chunks(self) -> Iterable[bytes]:
        self._write()
        return (chunk for chunks in self._chunks.values() for chunk in chunks)

    def _write(self) -> None:
        waiting, self._waiting = self._waiting, []
        for key, gauges in self._gauges.items():
            known = [(labels, section) for labels, figures in waiting if (section := figures[key])]
            for gauge in gauges:
                self._chunks[gauge].append("".join(self._lines(gauge, known)).encode())

    def _header(self, gauge: Gauge[Any]) -> bytes:
        name = self._prefix + gauge.name
        return f"# HELP {name} {gauge.help}\n# TYPE {name} gauge\n".encode()

    def _lines(self, gauge: Gauge[Any], subjects: list[tuple[str, Any]]) -> list[str]:
        name, label, settings = self._prefix + gauge.name, gauge.label, self._settings
        read: Any = gauge.read  # `label` says whether it gives one value or several
        if label is None:
            return [
                f"{name}{{{labels}}} {float(value)!r}\n"
                for labels, section in subjects
                if (value := read(section, settings)) is not None
            ]
        return [
            f'{name}{{{labels},{label}="{_escape_again(key)}"}} {float(value)!r}\n'
            for labels, section in subjects
            if (values := read(section, settings))
            for key, value in values.items()
            if value is not None
        ]


def _escape(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


_escape_again = lru_cache(_escape)  # A gauge's own label has few values.
