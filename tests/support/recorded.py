"""Runs of real SDKs and coding agents, which `python -m tests.recording` makes."""

import gzip
from pathlib import Path

RECORDED = Path(__file__).parents[1] / "fixtures" / "recorded"
SDKS = sorted(
    path.parents[1].name
    for path in RECORDED.glob("*/clean/traces.jsonl.gz")
    if "+" not in path.parents[1].name
)


def exported(sdk, scenario):
    """Each request, as OTLP/JSON."""
    return gzip.decompress(
        (RECORDED / sdk / scenario / "traces.jsonl.gz").read_bytes()
    ).splitlines()
