"""Prometheus's text format for the models' gauges, which are too many for prometheus_client."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from fleetpulse.schemas.settings.scoring import ScoringSettings
from fleetpulse.scorers.declaration import Gauge

PREFIX = "fleetpulse_"

_BETWEEN = "\0"  # No name may hold a control character.
_SUBJECTS_AT_ONCE = 200


class Families:
    """Some gauges of one level. A subject's lines are made at once, so that they can be kept."""

    def __init__(self, level: str, gauges: Mapping[str, Sequence[Gauge[Any]]]) -> None:
        """`gauges` are by the section of the figures that they read."""
        self._sections = {
            key: [(f"{PREFIX}{level}_{each.name}", each.label, each.read) for each in some]
            for key, some in gauges.items()
        }
        self.headers = [
            header(f"{level}_{each.name}", each.help) for some in gauges.values() for each in some
        ]

    def lines(self, figures: Mapping[str, Any], settings: ScoringSettings, labels: str) -> bytes:
        parts: list[str] = []
        read: Any  # `label` says whether it gives one value or several
        for key, gauges in self._sections.items():
            if not (section := figures[key]):
                parts += [""] * len(gauges)
                continue
            for name, label, read in gauges:
                if (value := read(section, settings)) is None:
                    parts.append("")
                elif label is None:
                    parts.append(f"{name}{{{labels}}} {float(value)!r}\n")
                else:
                    several = [
                        f'{name}{{{labels},{label}="{_escape_again(of)}"}} {float(each)!r}\n'
                        for of, each in value.items()
                        if each is not None
                    ]
                    parts.append("".join(several))
        return _BETWEEN.join(parts).encode()


class GaugeText:
    """Takes subjects one by one. The format wants a gauge's lines together, so each has a list."""

    def __init__(self, families: Families) -> None:
        self._chunks = [[each] for each in families.headers]
        self._waiting: list[list[bytes]] = []

    def add(self, lines: bytes) -> None:
        self._waiting.append(lines.split(b"\0"))
        if len(self._waiting) >= _SUBJECTS_AT_ONCE:
            self._write()

    def chunks(self) -> Iterable[bytes]:
        self._write()
        return (chunk for chunks in self._chunks for chunk in chunks)

    def _write(self) -> None:
        waiting, self._waiting = self._waiting, []
        for chunks, parts in zip(self._chunks, zip(*waiting, strict=True), strict=False):
            chunks.append(b"".join(parts))


def header(name: str, text: str) -> bytes:
    return f"# HELP {PREFIX}{name} {text}\n# TYPE {PREFIX}{name} gauge\n".encode()


def labels_of(tenant: str, agent: str | None = None) -> str:
    own = f'tenant="{_escape_again(tenant)}"'
    return own if agent is None else f'agent="{_escape(agent)}",{own}'


def _escape(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"").replace("\0", "")


_escape_again = lru_cache(4096)(_escape)  # Tenants, and a gauge's own label, have few values.
