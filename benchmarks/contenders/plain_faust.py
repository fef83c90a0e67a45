"""A Faust app as its guide would write it: one agent, one table, one write per event.

Run as a script, this file is the app.
"""

import json
import os
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

import faust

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
from fleetpulse.streams.local.ports import LOOPBACK
from fleetpulse.streams.local.stack import worker_environment


def measure(workload: Workload, settings: Settings, folder: Path) -> Result:
    topics = Topics(settings.prefix)
    # Scoring `fill` would take it many minutes, so it recovers the state that `fill` leaves.
    workload.filled.produce(settings.broker, topics.agent_changelog)
    path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path[1:]])
    environment = worker_environment(settings) | {"PYTHONPATH": path}
    command = [sys.executable, "-m", __name__]
    with (
        closing(Process(command, environment, settings.port, folder)) as app,
        closing(Offsets(settings, topics.group)) as offsets,
    ):

        def score(stretch: Records) -> None:
            goal = offsets.written(topics.agent_changelog) + stretch.count
            stretch.produce(settings.broker, topics.actions)
            app.wait_for(lambda: offsets.written(topics.agent_changelog) >= goal, "table writes")

        score(workload.lead_in)
        before, stored = json.loads(app.get("/tally/")), offsets.written(topics.agent_changelog)

        cpu, wall = app.cpu_seconds(), time.monotonic()
        score(workload.head)
        cpu, wall = app.cpu_seconds() - cpu, time.monotonic() - wall

        after = json.loads(app.get("/tally/"))
        stored = offsets.written(topics.agent_changelog) - stored
    actions, transitions = (after[name] - before[name] for name in ("actions", "transitions"))
    done = Tally(actions, transitions, after["w"])
    return Result("Faust, a table write per event", cpu, wall, stored, done, workload.of_head)


class _AgentCodec(faust.Codec):  # type: ignore[misc]
    """The table holds live objects, so an event costs one encoding and no decoding."""

    def _dumps(self, agent: WholeAgent) -> bytes:
        return agent.to_bytes()

    def _loads(self, value: bytes) -> WholeAgent:
        return WholeAgent.from_bytes(value)


def _make_app(settings: Settings) -> Any:
    topics, decode = Topics(settings.prefix), ActionDecoder().decode
    counts = Counter(actions=0, transitions=0)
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
                counts["transitions"] += 1
            table[event.key] = agent
            counts["actions"] += 1

    async def tally(view: Any, request: Any) -> Any:
        return view.json({**counts, "w": {key.decode(): agent.w for key, agent in table.items()}})

    app.agent(actions)(score)
    app.page("/tally/")(tally)
    return app


if __name__ == "__main__":
    faust_app = _make_app(load_settings())
    sys.argv[1:] = ["worker", "--loglevel=warn", f"--web-bind={LOOPBACK}"]
    faust_app.main()
