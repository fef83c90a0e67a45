"""The results as a Markdown table, and the machine that gave them."""

import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import psutil  # type: ignore[import-untyped]

from benchmarks.result import Result
from fleetpulse.streams.local.jars import KAFKA_VERSION

_HEADINGS = ("Actions", "CPU s", "Wall s", "Changelog records", "Actions per CPU-second", "Ratio")


def table(results: Sequence[Result]) -> str:
    """The ratio is to the slowest."""
    slowest = min(result.rate for result in results)
    rows = [("Contender", *_HEADINGS), ("---", *["---:"] * len(_HEADINGS))]
    rows += [
        (
            result.label,
            f"{result.done.actions:,}",
            f"{result.cpu_seconds:.1f}",
            f"{result.wall_seconds:.1f}",
            f"{result.changelog_records:,}",
            f"{result.rate:,.0f}",
            f"{result.rate / slowest:.1f}×",
        )
        for result in results
    ]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}; "
        f"load average {os.getloadavg()[0]:.1f} at the end.\n"
        f"Python {platform.python_version()}, Kafka {KAFKA_VERSION}, "
        f"faust-streaming {version('faust-streaming')}, aiokafka {version('aiokafka')}."
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
