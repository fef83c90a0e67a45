"""Feeding a contender, and reading what it did."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from benchmarks.offsets import Offsets, committed_values
from benchmarks.process import Process
from benchmarks.records import Records
from benchmarks.result import Result
from benchmarks.workload import Stretch, Tally, count_by_agent
from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.topics import Topics

ROOT = Path(__file__).parents[2]
TIMEOUT_SECONDS = 300


def produce(files: Iterable[Records], settings: Settings) -> None:
    for file in files:
        file.produce(settings.broker, Topics(settings.prefix).actions)


def raised(settings: Settings) -> Counter[str]:
    """How many transitions of each agent are in Kafka."""
    topics = Topics(settings.prefix)
    values = committed_values(settings, topics.transitions, topics.dormancy)
    return count_by_agent(map(decode_transition, values))


def measure_app(
    command: Sequence[str],
    warm_up: Sequence[Records],
    stretch: Stretch,
    settings: Settings,
    folder: Path,
    *,
    raises: bool = False,
) -> Result:
    """Measure an app whose committed offsets show its progress.

    Its arguments are the broker, its group, its input and its output. On SIGTERM it writes
    `tally.json`: the number of `records` that it has read and, if it scores, `w` by key.
    """
    topics = Topics(settings.prefix)
    command = [*command, settings.broker, topics.group, topics.actions, topics.transitions]
    # .typing holds our source under its package's name, for an environment that lacks it.
    path = os.pathsep.join([str(ROOT), str(ROOT / ".typing")])
    with (
        closing(Process(command, {**os.environ, "PYTHONPATH": path}, settings.port, folder)) as app,
        closing(Offsets(settings, topics.group)) as offsets,
    ):

        def score(files: Sequence[Records]) -> None:
            produce(files, settings)
            app.wait_for(lambda: offsets.caught_up(topics.actions), "commits", TIMEOUT_SECONDS)

        score(warm_up)
        cpu, wall = app.cpu_seconds(), time.monotonic()
        score(stretch.files)
        cpu, wall = app.cpu_seconds() - cpu, time.monotonic() - wall
        app.stop()
    tally = json.loads((folder / "tally.json").read_text())
    actions = tally["records"] - sum(file.count for file in warm_up)
    done = Tally(actions, tally.get("w"), raised(settings) if raises else None)
    return Result(cpu, wall, done, stretch.expected)
