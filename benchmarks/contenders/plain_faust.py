"""A Faust app as its guide would write it: one agent, one table, one write per event.

Run as a script, this file is the app.
"""

import json
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import faust

from benchmarks.contenders.common import ROOT, TIMEOUT_SECONDS, produce, raised
from benchmarks.offsets import Offsets
from benchmarks.process import Process
from benchmarks.records import Records
from benchmarks.result import Result
from benchmarks.whole_agent import WholeAgent
from benchmarks.workload import Tally, Workload
from fleetpulse.schemas.actions import AgentAction
from fleetpulse.schemas.decoding import ActionDecoder
from fleetpulse.schemas.encoding import encode_transition
from fleetpulse.schemas.settings import Settings
from fleetpulse.schemas.settings.loading import load_settings
from fleetpulse.scorers.agent import AgentState
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.tools.local.ports import LOOPBACK
from fleetpulse.streams.tools.local.stack import worker_environment


def measure(workload: Workload, settings: Settings, folder: Path) -> Result:
    topics = Topics(settings.prefix)
    seeds = Records.write(folder / "seeds", workload.seeds.items())
    seeds.produce(settings.broker, topics.agent_changelog)
    environment = worker_environment(settings) | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", __name__]
    with (
        closing(Process(command, environment, settings.port, folder)) as app,
        closing(Offsets(settings, topics.group)) as offsets,
    ):

        def score(files: list[Records]) -> None:
            changelog = topics.agent_changelog
            goal = offsets.written(changelog) + sum(file.count for file in files)
            produce(files, settings)
            app.wait_for(lambda: offsets.written(changelog) >= goal, "writes", TIMEOUT_SECONDS)

        def recovered() -> bool:
            with suppress(ConnectionError):  # until it listens
                return bool(json.loads(app.get("/recovered/")))
            return False

        # Faust may drop a record that is waiting as it starts.
        app.wait_for(recovered, "its recovery", TIMEOUT_SECONDS)
        score(workload.lead_in)
        cpu, wall = app.cpu_seconds(), time.monotonic()
        score(workload.short.files)
        cpu, wall = app.cpu_seconds() - cpu, time.monotonic() - wall
        tally = json.loads(app.get("/tally/"))
        done = Tally(tally["actions"] - workload.agents, tally["w"], raised(settings))
    return Result(cpu, wall, done, workload.short.expected)


class _AgentCodec(faust.Codec):  # type: ignore[misc]
    """The table holds live objects, so an event costs one encoding and no decoding."""

    def _dumps(self, agent: WholeAgent) -> bytes:
        return agent.to_bytes()

    def _loads(self, value: bytes) -> WholeAgent:
        return WholeAgent.from_bytes(value)


def _make_app(settings: Settings) -> Any:
    topics, decode = Topics(settings.prefix), ActionDecoder().decode
    counts = Counter(actions=0)
    app = faust.App(
        topics.group,
        broker=f"kafka://{settings.broker}",
        store="memory://",
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=settings.partitions,
        web_bind=LOOPBACK,
        web_host=LOOPBACK,
        web_port=settings.port,
    )
    actions = app.topic(topics.actions)
    transitions = app.topic(topics.transitions)
    changelog = app.topic(topics.agent_changelog, value_serializer=_AgentCodec())
    table = app.Table("agents", changelog_topic=changelog)
    table.key_serializer, table.value_serializer = "raw", _AgentCodec()

    async def score(stream: Any) -> None:
        async for event in stream.events():
            arrival = int(event.message.timestamp * 1000)
            action = decode(event.value, arrival)
            assert isinstance(action, AgentAction)
            agent = table.get(event.key)
            agent = agent or WholeAgent(AgentState(tenant=action.tenant, agent=action.agent))
            if not agent.admit(action, arrival):
                continue
            for transition in agent.step(action, settings):
                await transitions.send(key=event.key, value=encode_transition(transition))
            table[event.key] = agent
            counts["actions"] += 1

    async def tally(view: Any, request: Any) -> Any:
        return view.json({**counts, "w": {key.decode(): agent.w for key, agent in table.items()}})

    async def recovered(view: Any, request: Any) -> Any:
        return view.json(app.tables.recovery.completed.is_set() and not app.rebalancing)

    app.page("/recovered/")(recovered)
    app.agent(actions)(score)
    app.page("/tally/")(tally)
    return app


if __name__ == "__main__":
    faust_app = _make_app(load_settings())
    sys.argv[1:] = ["worker", "--loglevel=warn", f"--web-bind={LOOPBACK}"]
    faust_app.main()
