"""The rows of the table, in order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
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
    "kafka-streams": Contender("Kafka Streams, exactly-once, W only", kafka_streams.measure),
}


def lineup(only: Collection[str], other: Path | None) -> dict[str, Contender]:
    """The chosen contenders. With `other`, that executable's worker follows each row of ours."""
    chosen = {}
    for name, contender in CONTENDERS.items():
        if name in (only or CONTENDERS):
            chosen[name] = contender
            if other and contender.measure is worker.measure:
                chosen[f"other-{name}"] = replace(
                    contender,
                    label=contender.label.replace("fleetpulse", "The other"),
                    measure=partial(worker.measure, command=(str(other.absolute()), "worker")),
                )
    return chosen
