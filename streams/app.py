"""The Faust app that a worker runs: its topics, its tables and its agents.

Each stage is a table and the agent that feeds it. An agent gets a `RecordBatch` at a time. The
table hands it to that partition's processor, which changes the table's values in place. The
engine then writes the outputs and the changelog in one Kafka transaction.
"""

from functools import partial

from faust import StreamT

from fleetpulse.streams.engine.faust_app import TransactionalApp
from fleetpulse.streams.engine.interface import RecordBatch
from fleetpulse.streams.kafka.topics import Topics
from fleetpulse.streams.stages.agents import AgentPartition
from fleetpulse.streams.stages.base import Sinks
from fleetpulse.streams.stages.context import StageContext
from fleetpulse.streams.stages.live_tenant import MEMBERS
from fleetpulse.streams.stages.packed_agent import PACKED
from fleetpulse.streams.stages.tenants import TenantPartition
from fleetpulse.streams.stages.traces import TracePartition


def create_app(context: StageContext, worker_id: str) -> TransactionalApp:
    names = Topics(context.settings.prefix)
    app = TransactionalApp(names.group, context.settings, worker_id)

    span_feed = app.topic(names.span_feed)  # spans without their content, keyed by trace id
    actions = app.topic(names.actions)  # the input, keyed by tenant and agent
    tenant_feed = app.topic(names.tenant_feed)  # from the agent stage, keyed by tenant
    transitions = app.topic(names.transitions)
    dormancy = app.topic(names.dormancy)
    dead_letters = app.topic(names.dead_letters)
    sinks = Sinks.of(actions, tenant_feed, transitions, dormancy, dead_letters, span_feed)

    traces_table = app.Table(  # traces_table[trace_id] is a LiveTrace
        "traces",
        source=span_feed,
        changelog_topic=app.topic(names.trace_changelog),
        processor=partial(TracePartition, context, sinks),
    )
    agents_table = app.Table(  # agents_table[tenant, agent] is a LiveAgent
        "agents",
        source=actions,
        changelog_topic=app.topic(names.agent_changelog),
        processor=partial(AgentPartition, context, sinks),
        preview=PACKED,
    )
    tenants_table = app.Table(  # tenants_table[tenant] is a LiveTenant
        "tenants",
        source=tenant_feed,
        changelog_topic=app.topic(names.tenant_changelog),
        processor=partial(TenantPartition, context, sinks),
        preview=MEMBERS,
        deferred=True,  # A tenant's events wait for the slowest partition's agents anyway.
    )

    @app.agent(span_feed)
    async def assemble_traces(stream: StreamT[RecordBatch]) -> None:
        async for batch in stream:
            await traces_table.apply(batch)

    @app.agent(actions)
    async def score_agents(stream: StreamT[RecordBatch]) -> None:
        async for batch in stream:
            await agents_table.apply(batch)

    @app.agent(tenant_feed)
    async def score_tenants(stream: StreamT[RecordBatch]) -> None:
        async for batch in stream:
            await tenants_table.apply(batch)

    return app
