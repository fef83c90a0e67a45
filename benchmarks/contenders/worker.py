"""`fleetpulse worker`, with its default settings."""

import json
import time
from contextlib import closing
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.offsets import Offsets, committed_values
from benchmarks.process import Process
from benchmarks.records import Records
from benchmarks.result import Result
from benchmarks.workload import Tally, Workload
from fleetpulse.schemas.encoding import decode_transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.local.stack import WORKER_COMMAND, worker_environment

# What the agent stage raises; the tenant stage's events are not the step's.
_STEP_EVENTS = ("agent.", "calibration.", "w.")


def measure(workload: Workload, settings: Settings, folder: Path) -> Result:
    topics, environment = Topics(settings.prefix), worker_environment(settings)
    with (
        closing(Process(WORKER_COMMAND, environment, settings.port, folder)) as worker,
        closing(Offsets(settings, topics.group)) as offsets,
    ):

        def score(*stretches: Records) -> None:
            for stretch in stretches:
                stretch.produce(settings.broker, topics.actions)
            # An offset is published only once the summaries up to it have been sent.
            worker.wait_for(
                lambda: offsets.caught_up(topics.actions, topics.tenant_feed), "both stages"
            )

        score(workload.fill, workload.lead_in)
        scored, raised = _scored(worker), _raised(settings)
        stored = offsets.written(topics.agent_changelog)

        cpu, wall = worker.cpu_seconds(), time.monotonic()
        score(workload.head, workload.rest)
        cpu, wall = worker.cpu_seconds() - cpu, time.monotonic() - wall

        done = Tally(_scored(worker) - scored, _raised(settings) - raised, _w(worker))
        cpu += worker.stop()  # its last checkpoint, so that all the state measured is stored
        stored = offsets.written(topics.agent_changelog) - stored
    return Result("fleetpulse worker", cpu, wall, stored, done, workload.of_head_and_rest)


def _scored(worker: Process) -> int:
    families = text_string_to_metric_families(worker.get("/metrics").decode())
    actions = next(family for family in families if family.name == "fleetpulse_actions")
    return round(sum(sample.value for sample in actions.samples))


def _raised(settings: Settings) -> int:
    topics = Topics(settings.prefix)
    values = committed_values(settings, topics.transitions, topics.dormancy)
    events = map(decode_transition, values)
    return sum(bool(each.agent) and each.type.startswith(_STEP_EVENTS) for each in events)


def _w(worker: Process) -> dict[str, float | None]:
    return {
        f"{tenant}/{agent}": card["w"] and card["w"]["score"]
        for tenant, cards in json.loads(worker.get("/v1/scorecard"))["tenants"].items()
        for agent, card in cards["agents"].items()
    }
