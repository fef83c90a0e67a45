"""The rows of the table, in order."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import bare, kafka_streams, plain_faust, quix, worker
from benchmarks.result import Result
from benchmarks.workload import Workload
from fleetpulse.schemas.framing import Format
from fleetpulse.schemas.settings import Settings


@dataclass(frozen=True)
class Contender:
    label: str
    measure: Callable[[Workload, Settings, Path], Result]
    encoding: Format = "json"
    large: bool = False
    """Whether it gets the large fleet."""


CONTENDERS = {
    "worker": Contender("fleetpulse worker, JSON", worker.measure),
    "worker-avro": Contender("fleetpulse worker, Avro", worker.measure, encoding="avro"),
    "worker-large": Contender("fleetpulse worker, JSON, large fleet", worker.measure, large=True),
    "faust": Contender("Faust, a table write per event", plain_faust.measure),
    "quix": Contender("Quix Streams, state store", quix.measure),
    "bare": Contender("kafka-python, consume and parse only", bare.measure),
    "kafka-streams": Contender("Kafka Streams, W only (lighter work)", kafka_streams.measure),
}
