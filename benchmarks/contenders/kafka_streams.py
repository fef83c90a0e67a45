"""Kafka Streams with our guarantee, id check and size of state, but a step that is W alone."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contenders.common import measure_app
from benchmarks.records import Records
from benchmarks.result import Result
from benchmarks.whole_agent import WholeAgent
from benchmarks.workload import Workload
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.wscore.channels import CHANNELS
from fleetpulse.streams.tools.local.downloads import (
    KAFKA_VERSION,
    cached_folder,
    find_java,
    kafka_class_path,
)

_SOURCE = Path(__file__).with_name("WOnly.java")
# The broker's jars have the rest: the Kafka clients, Jackson and a logger.
_JARS = (f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}", "org.rocksdb:rocksdbjni:10.1.3")


def measure(workload: Workload, settings: Settings, folder: Path) -> Result:
    jars = cached_folder(f"benchmark-kafka-streams-{KAFKA_VERSION}", _download)
    command = [str(find_java()), "-cp", f"{jars / '*'}:{kafka_class_path()}"]
    command += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", str(_SOURCE)]
    seeds = Records.write(folder / "seeds", _seeds(workload))
    # A whole pass warms the JIT compiler, and seeding again undoes what it did to the state.
    warm_up = [seeds, *workload.full.files, seeds, *workload.lead_in]
    return measure_app(command, warm_up, workload.full, settings, folder)


def _seeds(workload: Workload) -> Iterator[tuple[bytes, bytes]]:
    """Each seeded agent's W, laid out as the app keeps it."""
    for key, value in workload.seeds.items():
        w = WholeAgent.from_bytes(value).state.w
        assert w is not None
        sums = [n for name in CHANNELS for n in (w.channels[name].total, w.channels[name].weight)]
        state = [*sums, w.run, w.score]
        yield key, json.dumps({"kind": "seed", "state": state, "bytes": len(value)}).encode()


def _download(folder: Path) -> None:
    from jgo.maven import MavenContext  # Slow to import, and needed once.

    with TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(repo_cache=Path(scratch), timeout=60)
        for coordinates in _JARS:
            group, name, version = coordinates.split(":")
            jar = Path(maven.project(group, name).at_version(version).artifact().resolve())
            jar.rename(folder / jar.name)
