"""The Faust tables hold the very objects that scoring changes."""

import asyncio
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from fleetpulse.schemas.actions import Dispatch, Project
from fleetpulse.schemas.settings import Settings
from fleetpulse.scorers.agent import agent_card
from fleetpulse.streams.app import create_app
from fleetpulse.streams.cli.process.restart import exit_now
from fleetpulse.streams.engine.engine import Engine
from fleetpulse.streams.kafka.sending import send_actions
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.context import Counters, StageContext
from fleetpulse.streams.stages.tenants import TenantPartition
from tests.support.waiting import wait_for
from tests.support.workers import now_ms

ROOT = Path(__file__).parents[3]
NAMES = {(f"team-{t}", f"agent-{a}") for t in range(8) for a in range(3)}


def dispatches(names):
    return [Dispatch(time=now_ms(), tenant=t, agent=a, outcome="clean") for t, a in names]


async def inspect_tables(settings, checked):
    app = create_app(StageContext(settings, settings.partitions, Counters()), "inspected")
    engine = Engine(app, settings.partitions, settings)
    running = asyncio.create_task(engine.run())
    agents_table, tenants_table = app.tables["agents"], app.tables["tenants"]

    async def until(condition):
        async with asyncio.timeout(90):
            while not condition():
                assert not running.done(), running.exception()
                await asyncio.sleep(0.05)

    def check_identity():
        agents, tenants = {}, {}
        for part in (each.processor for each in engine.partitions.values()):
            if isinstance(part, AgentPartition):
                agents |= part.agents
            elif isinstance(part, TenantPartition):
                tenants |= part.tenants
        for table, scored in ((agents_table, agents), (tenants_table, tenants)):
            assert len(table) == len(scored) > 0
            assert all(table[key] is live for key, live in scored.items())

    def total(agent):
        view = next(iter(engine.partitions.values())).processor.view
        return agent_card(agent.state, view)["calibration"]["total"]

    await until(lambda: engine.ready)
    check_identity()
    assert set(agents_table) == NAMES
    assert set(tenants_table) == {tenant for tenant, _ in NAMES}
    agent, tenant = agents_table["team-0", "agent-0"], tenants_table["team-0"]
    assert total(agent) == 1
    with pytest.raises(KeyError):
        agents_table["team-0", "newcomer"]
    with pytest.raises(TypeError):
        agents_table["team-0", "newcomer"] = agent

    more = dispatches([("team-0", "agent-0"), ("team-0", "newcomer")])
    await asyncio.to_thread(send_actions, settings, [*more, Project(time=now_ms(), tenant="new")])
    await until(lambda: total(agents_table["team-0", "agent-0"]) == 2)
    await until(lambda: "newcomer" in tenant.tenant.members)
    await until(lambda: "new" in tenants_table)
    assert tenants_table["team-0"] is tenant
    assert total(agents_table["team-0", "newcomer"]) == 1
    check_identity()

    before = dict(engine.partitions)
    checked.touch()  # A second worker joins, and takes two of each stage's four partitions.
    await until(lambda: engine.ready and len(engine.partitions) == 6)
    check_identity()
    assert len(agents_table) < len(NAMES)
    assert all(before[tp] is part for tp, part in engine.partitions.items()), "they were reloaded"


def test_the_tables_hold_the_live_state_of_the_partitions_held(cluster, settings, tmp_path):
    send_actions(settings, dispatches(NAMES))
    worker = cluster.worker()
    cluster.settle()
    worker.stop()

    # In a process of its own, since a Faust app cannot be stopped cleanly.
    checked = tmp_path / "checked"
    command = [sys.executable, "-m", "tests.streams.worker.test_tables"]
    with subprocess.Popen([*command, settings.broker, settings.prefix, checked], cwd=ROOT) as app:
        try:
            wait_for(lambda: checked.exists() or app.poll() is not None, 200, "the first checks")
            cluster.worker(wait=False)
            assert app.wait(120) == 0
        finally:
            app.kill()


async def main(broker, prefix, checked):
    try:
        await inspect_tables(Settings(broker=broker, prefix=prefix, partitions=4), Path(checked))
    except BaseException:
        traceback.print_exc()
        exit_now(1)
    exit_now(0)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
