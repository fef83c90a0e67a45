"""The results as a Markdown table, and the machine that gave them."""

import os
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil

from benchmarks.contenders.lineup import CONTENDERS
from benchmarks.contenders.quix import QUIX_VERSION
from benchmarks.result import Result
from fleetpulse.streams.tools.local.downloads import KAFKA_VERSION

_HEADINGS = (
    "Agents",
    "  Actions",
    "CPU s",
    "Wall s",
    "Actions per CPU-second",
    "Changelog bytes an action",
    "Longest checkpoint gap, s",
)
_LABEL_WIDTH = max(len(contender.label) for contender in CONTENDERS.values())
_TARGETS = (
    *(
        (worker, peer, least)
        for worker in ("worker", "worker-avro")
        for peer, least in (("faust", 20), ("quix", 4), ("bare", 0.7), ("kafka-streams", 1))
    ),
    ("worker-large", "worker", 0.8),
    *((worker, f"other-{worker}", 0.95) for worker in ("worker", "worker-avro", "worker-large")),
)


def heading() -> str:
    return f"{_line('Contender', _HEADINGS)}\n{_line('---', ['---:'] * len(_HEADINGS))}"


def row(label: str, agents: int, result: Result) -> str:
    stored, gap = result.changelog_bytes, result.checkpoint_gap_seconds
    cells = (
        f"{agents:,}",
        f"{result.done.actions:,}",
        f"{result.cpu_seconds:.1f}",
        f"{result.wall_seconds:.1f}",
        f"{result.rate:,.0f}",
        "" if stored is None else f"{stored / result.done.actions:,.0f}",
        "" if gap is None else f"{gap:.1f}",
    )
    return _line(label, cells)


def failed_row(label: str, agents: int, error: Exception) -> str:
    reason = str(error).partition("\n")[0] or type(error).__name__
    return _line(label, (f"{agents:,}", "", "", "", f"Failed: {reason}", "", ""))


def ratios(rounds: Sequence[Mapping[str, Result]]) -> str:
    """Each target whose two contenders were measured: the median of the rounds' ratios."""
    lines = []
    for one, other, least in _TARGETS:
        if found := [r[one].rate / r[other].rate for r in rounds if one in r and other in r]:
            ratio = median(found)
            spread = f", from {min(found):.2f} to {max(found):.2f}" if len(found) > 1 else ""
            verdict = "met" if ratio >= least else "missed"
            lines.append(f"- {one} / {other}: {ratio:.2f}×{spread} (target {least}×, {verdict})")
    return "\n".join(lines)


def _line(label: str, cells: Iterable[str]) -> str:
    padded = map(str.rjust, cells, map(len, _HEADINGS))
    return f"| {' | '.join([label.ljust(_LABEL_WIDTH), *padded])} |"


def machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}; "
        f"load average {os.getloadavg()[0]:.1f} at the end.\n"
        f"Python {platform.python_version()}, Kafka {KAFKA_VERSION}, "
        f"faust-streaming {version('faust-streaming')}, aiokafka {version('aiokafka')}, "
        f"kafka-python {version('kafka-python')}, Quix Streams {QUIX_VERSION}."
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
